package workflow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Node is one vertex of a workflow's tree.
type Node struct {
	Name, ID    string
	DisplayName string
	Type        events.NodeType
	Phase       events.Phase
	Message     string
	Template    string
	Origin      events.Origin

	// Parent contains the node. Boundary is the nearest Steps or DAG node above it.
	Parent, Boundary *Node
	Children         []*Node
	// Position is the node's place among its parent's children: for an attempt, the retries before it.
	Position int

	// A hook's node has no Parent. It has an Owner, which lists it in Hooks, and its name there as Hook.
	Owner *Node
	Hook  string
	Hooks []*Node

	Inputs                []events.Parameter
	InputArtifacts        []events.Artifact
	Outputs               events.Outputs
	ExitCode              *int
	Host                  string
	StartedAt, FinishedAt time.Time
	// Pod is a Pod node's current pod.
	Pod *Pod
	// Progress and Usage are the node's own, without what it contains.
	Progress events.Progress
	Usage    map[string]int64
	Memo     *Memo
	// Daemoned is set on a step from when its daemon was first ready, and Address is that of its latest pod.
	Daemoned bool
	Address  string

	imported *importedNode
	routine  *spec.Routine
	// call is the step that the node runs, and item its place in that step's loop. Attempts share their Retry node's.
	call       *call
	item       int
	depth      int
	deadline   events.Deadline
	final      bool
	unfinished int

	// awaitsHooks is set on a node that has hooks, until HooksFinished. handler is set on an exit hook
	// and all that it contains, which a stop or a deadline lets run.
	awaitsHooks, handler bool

	frame      *frame
	retry      *retry
	suspension *suspension

	// held is set until NodeAdmitted, and plannedPod is the pod that the node then gets.
	held       bool
	plannedPod *Pod
	claim      *Claim

	// globals stand in for the workflow's changing variables in all that a pod is told, and for its own names.
	globals events.Globals

	progressReports int

	wakeAt     time.Time
	timerIndex int
}

// frame is one invocation of a steps or DAG template.
type frame struct {
	calls []call
	// ready are the calls that may start, or that have items left to start.
	ready   queue[*call]
	targets []*spec.Call
	// active and failed count the nodes that template parallelism and failFast go by.
	active, failed int
	daemons        []*Node
	// broken is a hook that could not be evaluated or started, or a daemon that has failed.
	broken *Node
}

// call is a step or a task within a frame.
type call struct {
	*spec.Call
	owner *Node
	// node is the call's own node. A loop in steps has none, and a loop in a DAG has its TaskGroup.
	node  *Node
	items []spec.Item
	// itemTags are the author's tags that the items still hold.
	itemTags []string
	runs     []*Node
	// redo are the items that a retry has left to run, in order.
	redo []int
	// wanted is false for a task that no target needs. waitingFor counts its unfinished needs.
	wanted     bool
	waitingFor int
	// gathered and digest keep what is worked out from a finished loop, which every item of a later one may read.
	gathered map[string]string
	digest   *Node
}

// retry is what a Retry node has decided about its next attempt.
type retry struct {
	perAttempt []string
	// scheduled is the number of the last attempt that was decided on. dueAt is set during its backoff.
	scheduled    int
	since, dueAt time.Time
}

// Pod is a pod that a node has, had, or is about to have.
type Pod struct {
	Name, UID string
	// Replacements counts the pods that the node had before this one.
	Replacements int
	// LogProblem says what is missing from the pod's saved log.
	LogProblem string

	node                    *Node
	unguarded, serving      bool
	startBy                 time.Time
	createdAt, waitingSince time.Time
	lostAt                  time.Time
	stop                    *stop
	upload                  *events.OutputsReceived

	saveAt, deleteAt    time.Time
	ran, force, deleted bool
	undelivered         undelivered

	// suspectedAt is when a direct check was last called for, and verifiedAt when the last one began.
	suspectedAt, verifiedAt time.Time
}

type stop struct {
	reason                        string
	since, giveUpAt               time.Time
	signalled, dismissed, errored bool
}

// outcome is how the node of a pod that was told to stop ends, whatever the pod does.
func (s *stop) outcome() (events.Phase, string) {
	if s.dismissed {
		return events.Succeeded, ""
	}
	if s.errored {
		return events.Error, s.reason
	}
	return events.Failed, s.reason
}

// nextItem is the place in the loop of the run that starts next.
func (c *call) nextItem() int {
	if len(c.redo) > 0 {
		return c.redo[0]
	}
	return len(c.runs)
}

func (c *call) addRun(n *Node) {
	if c.runs = append(c.runs, n); len(c.redo) == 0 {
		return
	}
	if c.redo = c.redo[1:]; len(c.redo) == 0 {
		slices.SortFunc(c.runs, func(a, b *Node) int { return cmp.Compare(a.item, b.item) })
	}
}

// Finished reports whether the node has its outcome.
func (n *Node) Finished() bool { return n.Phase.Finished() }

// isOver reports whether the node has its outcome and its hooks have run.
func (n *Node) isOver() bool { return n.Finished() && !n.awaitsHooks }

// ShortName is the node's name within its steps or DAG, unless its template gives it another.
func (n *Node) ShortName() string { return cmp.Or(n.DisplayName, n.nameInBoundary()) }

func (n *Node) nameInBoundary() string {
	name := withoutOrdinal(n.Name)
	if n.Boundary != nil {
		name = strings.TrimPrefix(name, n.Boundary.Name)
		if n.Type != events.NodeStepGroup {
			_, name, _ = strings.Cut(name, ".")
		}
	}
	return name
}

// IsAttempt reports whether the node is one try of a Retry node.
func (n *Node) IsAttempt() bool { return n.Parent != nil && n.Parent.Type == events.NodeRetry }

// Needs gives the nodes of the tasks that a task waited for, or of the containers that a set's member did.
func (n *Node) Needs() []*Node {
	if n.imported != nil {
		return n.imported.needs
	}
	if n.Type == events.NodeContainer {
		return n.memberNeeds()
	}
	if n.Parent == nil || n.Parent.Type != events.NodeDAG {
		return nil
	}
	needs := make([]*Node, len(n.call.Needs))
	for i, need := range n.call.Needs {
		needs[i] = n.Parent.frame.calls[need.Index].node
	}
	return needs
}

// Targets gives the nodes that a DAG's targets have so far, or the last members of a pod's set.
func (n *Node) Targets() []*Node {
	if n.imported != nil {
		return n.Children
	}
	if n.frame == nil {
		return n.lastMembers()
	}
	var targets []*Node
	for _, target := range n.frame.targets {
		if node := n.frame.calls[target.Index].node; node != nil {
			targets = append(targets, node)
		}
	}
	return targets
}

// TemplateRef is the reference by which the node's step named its template, or nil.
func (n *Node) TemplateRef() *spec.TemplateRef {
	if n.call == nil || n.call.TemplateRef == nil || n.Type == events.NodeTaskGroup {
		return nil
	}
	if n.Origin.Name == "" {
		return n.call.TemplateRef
	}
	return &spec.TemplateRef{Name: n.Origin.Name, Template: n.Template, ClusterScope: n.Origin.Kind == events.KindClusterTemplate}
}

func (n *Node) lastChild() *Node {
	if len(n.Children) == 0 {
		return nil
	}
	return n.Children[len(n.Children)-1]
}

// isRun reports whether the node is a step, a task or one item of either: what parallelism counts.
func (n *Node) isRun() bool {
	return n.call != nil && !n.IsAttempt() && n.Type != events.NodeTaskGroup
}

// timer is when the node must next be looked at if nothing is heard.
func (n *Node) timer() time.Time {
	switch p := n.Pod; {
	case n.Finished():
		return time.Time{}
	case p != nil && p.stop != nil:
		return moment.Earliest(p.stop.giveUpAt, p.lostAt)
	case p != nil && n.Phase == events.Pending:
		return moment.Earliest(n.deadline.At, p.lostAt, p.startBy)
	case p != nil:
		return moment.Earliest(n.deadline.At, p.lostAt)
	case n.retry != nil:
		return moment.Earliest(n.deadline.At, n.retry.dueAt)
	case n.suspension != nil:
		return moment.Earliest(n.deadline.At, n.suspension.resumeAt)
	case n.Type == events.NodeContainer:
		return time.Time{}
	}
	return n.deadline.At
}

func (s *State) refOf(p *Pod) pod.Ref { return pod.Ref{Owner: s.Owner(), Name: p.Name, UID: p.UID} }
