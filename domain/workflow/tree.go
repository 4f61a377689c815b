package workflow

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

// tree keeps the index of the history's nodes: their links, and what each waits for.
type tree struct {
	run        *facts
	schedule   *schedule
	revision   *revision
	resolution *resolution
	lookups    *lookups
	pods       *podTracker
	logs       *podLogs
	cleanup    *cleanup
	objects    *objectSet
	metrics    *metrics
	collection *collection

	// removed counts the nodes that have left the tree since the last retry.
	removed int
}

func (t *tree) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.NodeStarted:
		t.startNode(e, at)
	case events.NodeSkipped, events.NodeOmitted:
		t.finishNode(t.addNode(), at)
	case events.NodeRejected:
		t.rejectNode(at)
	case events.NodeAdmitted:
		t.run.Node(e.Node).globals = e.Globals
		t.open(t.run.Node(e.Node), at)
	case events.DaemonReady:
		t.daemonReady(t.run.Node(e.Node))
	case events.ProgressReported:
		t.run.Node(e.Node).progressReports++
	case events.HooksFinished:
		if n := t.run.Node(e.Node); n.awaitsHooks {
			n.awaitsHooks = false
			t.release(n)
		}
	case events.NodeSucceeded:
		t.finishNode(t.run.Node(e.Node), at)
	case events.NodeFailed:
		t.finishNode(t.run.Node(e.Node), at)
	case events.NodeErrored:
		t.finishNode(t.run.Node(e.Node), at)
	case events.RetryScheduled:
		n := t.run.Node(e.Node)
		n.retry.scheduled, n.retry.since, n.retry.dueAt = e.Attempt, at, e.DueAt
		t.schedule.touch(n)
	case events.BackoffElapsed:
		n := t.run.Node(e.Node)
		n.retry.dueAt = time.Time{}
		t.schedule.touch(n)
	}
}

// addNode indexes the node that the history has just added.
func (t *tree) addNode() *Node {
	n := t.link(t.run.Workflow.Nodes[len(t.run.Workflow.Nodes)-1])
	n.awaitsHooks = n.Hooked
	t.run.keepNode(n)
	if n.Parent != nil {
		n.Parent.Children = append(n.Parent.Children, n)
		n.Parent.unfinished++
	}
	if n.Owner != nil {
		n.Owner.Hooks = append(n.Owner.Hooks, n)
	}
	switch c := n.call; {
	case n.Type == events.NodeTaskGroup:
		c.node = n
	case n.IsRun():
		n.Boundary.frame.active++
		if c.step.Node == n.Node {
			c.node = n
		} else {
			c.addRun(n)
		}
		if len(c.runs) == len(c.step.Items) {
			n.Boundary.frame.ready.Remove(c)
		}
	}
	return n
}

func (t *tree) startNode(e events.NodeStarted, at time.Time) {
	n := t.addNode()
	if !e.Deadline.At.IsZero() && moment.Earliest(e.Deadline.At, n.deadline.At).Equal(e.Deadline.At) {
		n.deadline = e.Deadline
	}
	switch e.Type {
	case events.NodeTaskGroup:
	case events.NodeStepGroup:
		n.Parent.frame.offerGroup(n.Position)
	case events.NodeContainer:
		return
	default:
		t.equip(n, e)
	}
	if n.Held {
		t.schedule.touch(n)
	} else {
		t.open(n, at)
	}
}

// equip gives a node that runs a template what its type needs.
func (t *tree) equip(n *Node, e events.NodeStarted) {
	t.resolution.postpone(n, e.Inputs)
	switch e.Type {
	case events.NodeRetry:
		n.retry = &retry{perAttempt: e.PerAttempt}
	case events.NodePod, events.NodeHTTP, events.NodePlugin:
		n.globals = e.Globals
		n.plannedPod = &Pod{Pod: cmp.Or(n.Node.Pod, n.PlannedPod), node: n, startBy: e.StartBy, unguarded: e.Unguarded}
	case events.NodeSuspend:
		n.suspension = &suspension{}
		if e.ResumeAfter != nil {
			n.suspension.length = new(time.Duration(*e.ResumeAfter * float64(time.Second)))
		}
	default:
		n.frame = newFrame(n)
	}
	if n.Anchored {
		t.objects.want(t.objects.anchor())
	}
}

func (t *tree) rejectNode(at time.Time) {
	n := t.addNode()
	if n.Owner != nil && n.Boundary != nil {
		n.Boundary.frame.broken = n
	}
	t.finishNode(n, at)
}

func newFrame(owner *Node) *frame {
	f := &frame{calls: make([]call, len(owner.Steps))}
	for i := range f.calls {
		step := &owner.Steps[i]
		f.calls[i] = call{step: step, owner: owner, waitingFor: len(step.Needs)}
		if owner.Type == events.NodeDAG {
			f.offer(&f.calls[i])
		}
	}
	return f
}

func (f *frame) offerGroup(group int) {
	first := sort.Search(len(f.calls), func(i int) bool { return f.calls[i].step.Group >= group })
	for i := first; i < len(f.calls) && f.calls[i].step.Group == group; i++ {
		f.ready.Add(&f.calls[i])
	}
}

func (f *frame) offer(task *call) {
	if task.step.Wanted && task.waitingFor == 0 && task.hasMoreToStart() {
		f.ready.Add(task)
	}
}

func (t *tree) finishNode(n *Node, at time.Time) {
	if n.Pod != nil {
		t.finishPod(n, at)
	}
	t.metrics.stopGaugesOf(n)
	if n.Memo != nil {
		t.lookups.answer(cacheEffect(n)) // It may end while it is still asking.
	}
	t.release(n)
}

// release lets what waits for a finished node go on, unless that must still wait for the node's hooks.
func (t *tree) release(n *Node) {
	t.schedule.touch(n)
	switch {
	case n.Owner != nil:
		t.schedule.touch(n.Owner)
	case n.Daemoned:
		t.daemonEnded(n)
	case n.Parent != nil && !n.awaitsHooks:
		t.letFollow(n)
	}
	if n.IsAttempt() && n.Parent.Daemoned {
		t.schedule.touch(n.Boundary) // It may have been waiting for this attempt, and must dismiss the next.
	}
}

func (t *tree) letFollow(n *Node) {
	n.Parent.unfinished--
	t.schedule.touch(n.Parent)
	if n.call != nil && !n.IsAttempt() {
		t.finishCall(n)
	}
}

func (t *tree) finishCall(n *Node) {
	f := n.Boundary.frame
	t.schedule.touch(n.Boundary)
	if n.IsRun() {
		f.active--
		if n.Phase.Unsuccessful() {
			f.failed = cmp.Or(f.failed, n)
		}
	}
	if n.call.node != n {
		return
	}
	f.ready.Remove(n.call)
	for _, dependent := range n.Boundary.Plan.Dependents[n.Step.Index] {
		f.calls[dependent].waitingFor--
		f.offer(&f.calls[dependent])
	}
}

// daemonReady lets what follows the step go on. Under a retryStrategy the step is the Retry node.
func (t *tree) daemonReady(n *Node) {
	step := n
	if n.IsAttempt() {
		step = n.Parent
	}
	if step.Daemoned && !step.isFollowed {
		step.isFollowed, step.Boundary.frame.daemons = true, append(step.Boundary.frame.daemons, step)
		t.letFollow(step)
	}
}

func (t *tree) daemonEnded(n *Node) {
	if n.Phase.Unsuccessful() && !slices.Contains(n.Step.Tolerates, n.Phase) {
		n.Boundary.frame.broken = n
	}
	t.schedule.touch(n.Boundary)
}

// open lets a node run: at its start, or at its admission.
func (t *tree) open(n *Node, at time.Time) {
	if n.plannedPod != nil {
		// pendingTimeout is the pod's, and does not count the wait for a lock.
		if p := n.plannedPod; !p.startBy.IsZero() {
			p.startBy = p.startBy.Add(at.Sub(n.StartedAt))
		}
		t.pods.add(n.plannedPod)
		n.plannedPod = nil
	}
	if n.suspension != nil && n.suspension.length != nil {
		n.suspension.resumeAt = at.Add(*n.suspension.length).Truncate(time.Microsecond)
	}
	t.schedule.touchUnfinished(n)
}

// isInsideHeld can only be true after a retry, which reopens a template and what it contains together.
func (t *tree) isInsideHeld(n *Node) bool {
	for outer := n.Parent; len(t.run.EarlierRuns) > 0 && outer != nil; outer = outer.Parent {
		if outer.Held {
			return true
		}
	}
	return false
}

func (t *tree) finishPod(n *Node, at time.Time) {
	t.pods.release(n.Pod)
	t.logs.keep(n.Pod, at)
	for _, artifact := range n.Outputs.Artifacts {
		if isCollectable(artifact) {
			t.collection.add(&collectable{node: n, artifact: artifact})
		}
	}
	if !t.run.Live {
		t.cleanup.scheduleDeletion(n.Pod, at, at)
	}
}
