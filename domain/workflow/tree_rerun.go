package workflow

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// runAgain gives the nodes that have been removed.
func (t *tree) runAgain(reopened []string, at time.Time) []*Node {
	t.removed = 0
	removed := t.dropRemoved(at)
	for _, name := range reopened {
		t.reopen(t.run.Node(name))
	}
	for _, name := range reopened {
		t.recount(t.run.Node(name))
	}
	return removed
}

func (t *tree) applyNodesRetried(e events.NodesRetried, at time.Time) {
	t.lookups.forgetAnswersTo(t.runAgain(e.Reopened, at))
	for _, name := range e.Around {
		t.recountRunning(t.run.Node(name))
		t.schedule.touch(t.run.Node(name))
	}
}

// recountRunning keeps what a node that goes on knows of its daemons and hooks.
func (t *tree) recountRunning(n *Node) {
	if n.frame == nil {
		t.recount(n)
		return
	}
	daemons, broken := n.frame.daemons, n.frame.broken
	t.recount(n)
	n.frame.daemons = slices.DeleteFunc(daemons, func(daemon *Node) bool { return t.run.Node(daemon.Name) != daemon })
	if broken != nil && t.run.Node(broken.Name) == broken {
		n.frame.broken = broken
	}
}

// holdsUp reports whether what comes after the node must still wait for it.
func (n *Node) holdsUp() bool { return !n.isOver() && !n.isFollowed }

// dropRemoved gives the nodes that the history has just taken out of the tree. The owner of a hook among them has
// hooks to run again.
func (t *tree) dropRemoved(at time.Time) []*Node {
	removed := t.run.allIndexed(t.run.EarlierRuns[len(t.run.EarlierRuns)-1].Nodes[t.removed:])
	t.removed += len(removed)
	t.run.dropNodes()
	for _, n := range removed {
		if owner := n.Owner; owner != nil && t.run.Node(owner.Name) == owner {
			owner.Hooks, owner.awaitsHooks = t.run.allIndexed(owner.Node.Hooks), true
			t.schedule.touch(owner)
		}
		// A signal is recorded by the node's name, which is about to be another's.
		if t.pods.toStop.Has(n.Pod) {
			t.pods.cancelStop(n.Pod)
			t.cleanup.scheduleDeletion(n.Pod, at, at)
		}
	}
	return removed
}

func (t *tree) reopen(n *Node) {
	n.deadline, n.awaitsHooks, n.lockRequest = events.Deadline{}, n.Hooked, nil
	if n.Parent != nil {
		n.deadline = n.Parent.deadline // It has none either, unless it has been running all along.
	}
	if n.retry != nil {
		n.retry.dueAt = time.Time{}
	}
	t.schedule.touch(n)
}

// recount works out again what a reopened node keeps count of.
func (t *tree) recount(n *Node) {
	n.Children, n.unfinished = t.run.allIndexed(n.Node.Children), 0
	for _, child := range n.Children {
		if child.holdsUp() {
			n.unfinished++
		}
	}
	f := n.frame
	if f == nil {
		return
	}
	*f = frame{calls: f.calls}
	for i := range f.calls {
		c := &f.calls[i]
		t.relink(c)
		for _, run := range append([]*Node{c.node}, c.runs...) {
			if run != nil && run.IsRun() && run.holdsUp() {
				f.active++
			}
		}
	}
	for i := range f.calls {
		c := &f.calls[i]
		c.waitingFor = 0
		for _, need := range c.step.Needs {
			if node := f.calls[need].node; node == nil || node.holdsUp() {
				c.waitingFor++
			}
		}
		inOpenGroup := n.Type == events.NodeSteps && c.step.Group == len(n.Children)-1 && !n.lastChild().Finished()
		if c.hasMoreToStart() && (inOpenGroup || n.Type == events.NodeDAG && c.step.Wanted && c.waitingFor == 0) {
			f.ready.Add(c)
		}
	}
}

// relink gives a call the nodes that its step still has. The items that have none are to do again.
func (t *tree) relink(c *call) {
	c.gathered, c.digest, c.redo = nil, nil, nil
	c.node, c.runs = t.run.indexed(c.step.Node), t.run.allIndexed(c.step.Runs())
	done := make([]bool, len(c.step.Items))
	for _, run := range c.runs {
		done[run.Item] = true
	}
	for item, isDone := range done {
		if !isDone {
			c.redo = append(c.redo, item)
		}
	}
}

func (c *call) hasMoreToStart() bool {
	if c.step.Items != nil {
		return len(c.runs) < len(c.step.Items) && (c.node == nil || !c.node.Finished())
	}
	return c.node == nil
}

func (t *tree) applyRerun(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.WorkflowRetried:
		t.runAgain(e.Reopened, at)
	case events.NodesRetried:
		t.applyNodesRetried(e, at)
	case events.NodeRevised:
		t.applyNodeRevised(e)
	case events.LoopRevised:
		t.withdraw(at)
		t.recountAround(t.run.Node(e.Node))
	case events.NodesWithdrawn:
		withdrawn := t.withdraw(at)
		if boundary := withdrawn[0].Boundary; boundary != nil {
			t.recountAround(boundary)
		}
	}
}

func (t *tree) applyNodeRevised(e events.NodeRevised) {
	n := t.run.Node(e.Node)
	if n.retry != nil {
		n.retry.perAttempt = e.PerAttempt
	}
	if n.Type == events.NodeDAG {
		t.recount(n)
	}
}

// withdraw gives the nodes that the history has just handed to the earlier run, which must move no more.
func (t *tree) withdraw(at time.Time) []*Node {
	withdrawn := t.dropRemoved(at)
	for _, n := range withdrawn {
		n.awaitsHooks = false
		t.revision.settle(n)
		t.schedule.touch(n)
	}
	return withdrawn
}

// recountAround recounts a reopened Steps or DAG node, and its groups.
func (t *tree) recountAround(owner *Node) {
	for _, child := range t.run.allIndexed(owner.Node.Children) {
		if child.Type == events.NodeStepGroup || child.Type == events.NodeTaskGroup {
			t.recount(child)
		}
	}
	t.recountRunning(owner)
}
