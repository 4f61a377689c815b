package workflow

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// Node is a node of the history, with what the rules keep about it.
type Node struct {
	*history.Node
	// These are the history's links again, so that a rule can walk from one indexed node to another.
	Parent, Boundary, Owner *Node
	Children, Hooks         []*Node
	Pod                     *Pod

	// routine is nil until it is resolved, and for a node that runs no template.
	routine *spec.Routine
	// call is the step that the node runs. Attempts share their Retry node's.
	call       *call
	depth      int
	deadline   events.Deadline
	unfinished int

	// awaitsHooks is set on a node that has hooks, until HooksFinished. handler is set on an exit hook
	// and all that it contains, which a stop or a deadline lets run.
	awaitsHooks, handler bool
	// isFollowed is set on a daemon once what follows it has been let go on.
	isFollowed bool

	frame      *frame
	retry      *retry
	suspension *suspension

	// plannedPod is the pod that a held node gets at its admission.
	plannedPod  *Pod
	lockRequest *LockRequest

	// globals stand in for the workflow's changing variables in all that a pod is told, and for its own names.
	globals, assumedGlobals events.Globals

	progressReports int

	wakeAt     time.Time
	timerIndex int
}

// frame is one invocation of a steps or DAG template.
type frame struct {
	calls []call
	// ready are the calls that may start, or that have items left to start.
	ready ordered.Set[*call]
	// active counts the nodes that template parallelism goes by, and failed is the first that failFast does.
	active  int
	failed  *Node
	daemons []*Node
	// broken is a hook that could not be evaluated or started, or a daemon that has failed.
	broken *Node
}

// call is a step or a task within a frame.
type call struct {
	// Call is nil until the owner's routine is resolved.
	*spec.Call
	step  *history.Step
	owner *Node
	// node and runs are the step's.
	node *Node
	runs []*Node
	// redo are the items that a retry has left to run, in order.
	redo []int
	// waitingFor counts a task's unfinished needs.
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

// Pod is a pod of the history, with what is owed to it.
type Pod struct {
	*history.Pod

	node                    *Node
	unguarded, serving      bool
	showsEnd                bool
	startBy                 time.Time
	createdAt, waitingSince time.Time
	stop                    *stop
	// among is set while it waits for a worker, or is in one.
	among *poolSteps

	saveAt, deleteAt    time.Time
	ran, force, deleted bool
	undelivered         undelivered

	// suspectedAt is when a direct check was last called for, and verifiedAt when the last one began.
	suspectedAt, verifiedAt time.Time
}

type stop struct {
	reason                        string
	cause                         events.Cause
	since, giveUpAt               time.Time
	signalled, dismissed, errored bool
}

// outcome is how the node of a pod that was told to stop ends, whatever the pod does.
func (s *stop) outcome() (events.Phase, reason) {
	if s.dismissed {
		return events.Succeeded, reason{}
	}
	why := reason{cause: cmp.Or(s.cause, events.CauseUnknown), message: s.reason}
	if s.errored {
		return events.Error, why
	}
	return events.Failed, why
}

// nextItem is the place in the loop of the run that starts next.
func (c *call) nextItem() int {
	if len(c.redo) > 0 {
		return c.redo[0]
	}
	return len(c.runs)
}

func (c *call) addRun(n *Node) {
	c.runs = append(c.runs, n)
	if len(c.redo) == 0 {
		return
	}
	c.redo = c.redo[1:]
	if len(c.redo) == 0 {
		slices.SortFunc(c.runs, func(a, b *Node) int { return cmp.Compare(a.Item, b.Item) })
	}
}

// isOver reports whether the node has its outcome and its hooks have run.
func (n *Node) isOver() bool { return n.Finished() && !n.awaitsHooks }

// fingerprint tells apart two pods of one name, which only commits that the database has lost can give.
func (n *Node) fingerprint() string { return pod.Fingerprint(n.Inputs, n.InputArtifacts, n.globals) }

func (n *Node) lastChild() *Node {
	if len(n.Children) == 0 {
		return nil
	}
	return n.Children[len(n.Children)-1]
}

// timer is when the node must next have a turn if nothing is heard.
func (n *Node) timer() time.Time {
	switch p := n.Pod; {
	case n.Finished():
		return time.Time{}
	case p != nil && p.stop != nil:
		return moment.Earliest(p.stop.giveUpAt, p.LostAt)
	case p != nil && n.Phase == events.Pending:
		return moment.Earliest(n.deadline.At, p.LostAt, p.startBy)
	case p != nil:
		return moment.Earliest(n.deadline.At, p.LostAt)
	case n.retry != nil:
		return moment.Earliest(n.deadline.At, n.retry.dueAt)
	case n.suspension != nil:
		return moment.Earliest(n.deadline.At, n.suspension.resumeAt)
	case n.Type == events.NodeContainer:
		return time.Time{}
	}
	return n.deadline.At
}
