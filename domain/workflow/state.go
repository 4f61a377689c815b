package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// State is a workflow's history, folded. Its exported fields are for reading.
type State struct {
	Stream  events.Stream
	Version int

	// Manifest is as it was submitted, but for what commands and labelsFrom have set. It is nil only if that
	// event cannot be read. ManifestVersion is when it last changed.
	Manifest        *spec.Workflow
	ManifestVersion int
	Program         *spec.Program
	Cron            string
	// Imported is set on a run that Argo ran. It has no Manifest if its spec has what Wakeline refuses.
	Imported       *events.WorkflowImported
	ImportedAt     time.Time
	ImportedLabels map[string]string

	Phase                            events.Phase
	Message                          string
	CreatedAt, StartedAt, FinishedAt time.Time
	ExpiresAt                        time.Time
	// Live is false once the workflow has been deleted or has expired.
	Live bool
	// Shutdown is the strategy of a stop or a terminate.
	Shutdown  string
	Suspended bool
	// Halted says why Wakeline has stopped moving the stream.
	Halted string
	// These say what last went wrong with a metric and with artifactGC. Neither changes the outcome.
	MetricsProblem, CollectionProblem string
	Warnings                          Warnings

	Parameters []events.Parameter
	// Literal names the parameters that are data, and not read for tags.
	Literal []string
	// Outputs and OutputArtifacts are those that nodes have given a globalName.
	Outputs         []events.Parameter
	OutputArtifacts []events.Artifact
	// Repository is zero until a step has needed it.
	Repository events.Repository
	// Nodes are in the order of their making, the root first.
	Nodes       []*Node
	EarlierRuns []EarlierRun
	// Progress and Usage are the sums over all nodes.
	Progress events.Progress
	Usage    map[string]int64

	updatedAt  time.Time
	hasHadPod  bool
	valueBytes int
	seed       string
	deadline   time.Time
	windDown   windDown
	halt       halt
	budget     budget
	objects    []*object
	collection collection
	claims     claims
	gauges     map[string]events.Record

	queues        []string
	logBytes      int
	askRepository bool
	reusable      map[string]*events.Result
	revision      revision

	nodes map[string]*Node
	ids   map[string]bool
	pods  map[string]*Pod

	// agenda has the nodes that may be able to move, and starved those that wait for spec.parallelism
	// or for the workflow to be resumed.
	agenda, starved queue[*Node]
	timers          timers
	livePods        queue[*Pod]
	// waitingPods have a reason for not having started, and undeliveredPods cannot deliver their outputs.
	waitingPods, undeliveredPods queue[*Pod]
	// servingPods are the daemons that are ready. They take no room, or what follows them could never start.
	servingPods int

	toCreate, toStop, toSave, toDelete queue[*Pod]
	lookups                            lookups
	failures                           map[Effect]failure

	// What follows is known to this process alone. Without it, a State checks its pods afresh.
	checkedAt time.Time
	suspects  queue[*Pod]
	hookPoll  hookPoll
	globals   expression.Variables
	podTexts  podTexts
}

// windDown is why nothing new may start, if that is so.
type windDown struct {
	since time.Time
	phase events.Phase
	// message is the workflow's, and podMessage that of a pod which is stopped.
	message, podMessage string
	// final stops exit handlers too.
	final bool
}

// failure is the last error of an effect that is still owed.
type failure struct {
	message string
	since   time.Time
}

// New is the state of a stream before its first event.
func New(stream events.Stream) *State {
	return &State{
		Stream: stream, Live: true, Phase: events.Pending,
		nodes: map[string]*Node{}, ids: map[string]bool{}, pods: map[string]*Pod{},
		lookups: newLookups(), failures: map[Effect]failure{}, gauges: map[string]events.Record{},
		claims: claims{byRequest: map[int]*Claim{}, awaited: map[string]int{}},
	}
}

// Owner is what the workflow's objects are labelled with.
func (s *State) Owner() pod.Owner {
	return pod.Owner{Namespace: s.Stream.Namespace, Name: s.Stream.Name, UID: s.Stream.UID}
}

// Node finds a node by name, or gives nil.
func (s *State) Node(name string) *Node { return s.nodes[name] }

// HasHadPod reports whether any of the workflow's pods has been created.
func (s *State) HasHadPod() bool { return s.hasHadPod }

// Finished reports whether the workflow has its outcome. Clean-up may still be owed.
func (s *State) Finished() bool { return s.Phase.Finished() }

func (s *State) windingDown() bool { return !s.windDown.since.IsZero() }

// mayMove is false while the workflow queues for its start, which after a retry it does with nodes in its tree,
// and until those have their new values.
func (s *State) mayMove() bool {
	return (!s.StartedAt.IsZero() && s.revision.outdated.len() == 0) || s.windingDown()
}

// windsDown reports whether the workflow's wind-down reaches the node.
func (s *State) windsDown(n *Node) bool { return s.windingDown() && (!n.handler || s.windDown.final) }

// deadlineOver is the workflow's deadline, if the node is bound by it.
func (s *State) deadlineOver(n *Node) time.Time {
	if n.handler {
		return time.Time{}
	}
	return s.deadline
}
