package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// State is a workflow's history, and an index of what can move. Its exported fields are for reading.
type State struct {
	*history.Workflow
	// Nodes are the history's, each with its part of the index.
	Nodes []*Node
	// Halted is the history's reason, or else why today's rules cannot go on from it.
	Halted string

	// Manifest is the history's, decoded. It is nil if that cannot be done, or would leave out what Wakeline refuses.
	Manifest *spec.Workflow
	Program  *spec.Program
	// Literal names the parameters that are data, and not read for tags.
	Literal []string

	resolution resolution
	// predatesGlobals is set on a history whose pods have no record of the variables that they read.
	predatesGlobals bool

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

	// made has every node of every run, by its Serial.
	made []*Node
	pods map[string]*Pod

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
	cause events.Cause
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
		Workflow: history.New(stream), pods: map[string]*Pod{},
		lookups: newLookups(), failures: map[Effect]failure{}, gauges: map[string]events.Record{},
		claims: claims{byRequest: map[int]*Claim{}, awaited: map[string]int{}},
	}
}

// History is what has happened, without the index.
func (s *State) History() *history.Workflow { return s.Workflow }

// Owner is what the workflow's objects are labelled with.
func (s *State) Owner() pod.Owner {
	return pod.Owner{Namespace: s.Stream.Namespace, Name: s.Stream.Name, UID: s.Stream.UID}
}

// Node finds a node by name, or gives nil.
func (s *State) Node(name string) *Node { return s.indexed(s.Workflow.Node(name)) }

// indexed gives nil for nil, and for a node that no rule can move, as an imported one.
func (s *State) indexed(n *history.Node) *Node {
	if n == nil || n.Serial >= len(s.made) {
		return nil
	}
	return s.made[n.Serial]
}

func (s *State) allIndexed(nodes []*history.Node) []*Node {
	indexed := make([]*Node, 0, len(nodes))
	for _, n := range nodes {
		if found := s.indexed(n); found != nil {
			indexed = append(indexed, found)
		}
	}
	return indexed
}

// HasHadPod reports whether any of the workflow's pods has been created.
func (s *State) HasHadPod() bool { return s.hasHadPod }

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
