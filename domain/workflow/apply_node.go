package workflow

import (
	"cmp"
	"sort"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func (s *State) applyNode(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.NodeStarted:
		s.startNode(e, at)
	case events.NodeSkipped, events.NodeOmitted:
		s.finishNode(s.addNode(), at)
	case events.NodeRejected:
		s.rejectNode(at)
	case events.NodeAdmitted:
		s.fixGlobals(s.Node(e.Node), e.Globals)
		s.open(s.Node(e.Node), at)
	case events.ProgressReported:
		s.Node(e.Node).progressReports++
	case events.HooksFinished:
		if n := s.Node(e.Node); n.awaitsHooks {
			n.awaitsHooks = false
			s.release(n)
		}
	case events.LoopExpanded:
		s.countItems(e.Items)
	case events.NodeSucceeded:
		s.finishNode(s.Node(e.Node), at)
	case events.NodeFailed:
		s.finishNode(s.Node(e.Node), at)
	case events.NodeErrored:
		s.finishNode(s.Node(e.Node), at)
	case events.RetryScheduled:
		n := s.Node(e.Node)
		n.retry.scheduled, n.retry.since, n.retry.dueAt = e.Attempt, at, e.DueAt
		s.touch(n)
	case events.BackoffElapsed:
		n := s.Node(e.Node)
		n.retry.dueAt = time.Time{}
		s.touch(n)
	}
}

func (s *State) countItems(items []spec.Item) {
	for _, item := range items {
		s.valueBytes += len(item)
	}
}

// touch has the node looked at again, now and at its next timer.
func (s *State) touch(n *Node) {
	s.timers.set(n, n.timer())
	if n.isOver() {
		s.agenda.remove(n)
		s.starved.remove(n)
	} else {
		s.agenda.add(n)
	}
}

// addNode indexes the node that the history has just added.
func (s *State) addNode() *Node {
	n := s.link(s.Workflow.Nodes[len(s.Workflow.Nodes)-1])
	n.awaitsHooks = n.Hooked
	s.made, s.Nodes = append(s.made, n), append(s.Nodes, n)
	s.valueBytes += len(n.Name)
	if outer := cmp.Or(n.Parent, n.Owner); outer != nil {
		s.valueBytes += len(outer.Name)
	}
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
			n.Boundary.frame.ready.remove(c)
		}
	}
	return n
}

func (s *State) startNode(e events.NodeStarted, at time.Time) {
	n := s.addNode()
	s.valueBytes += sizeOf(events.Outputs{Parameters: e.Inputs, Artifacts: e.Artifacts, Result: &e.DisplayName})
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
		s.equip(n, e)
	}
	if n.Held {
		s.touch(n)
	} else {
		s.open(n, at)
	}
}

// equip gives a node that runs a template what its type needs.
func (s *State) equip(n *Node, e events.NodeStarted) {
	s.resolution.pending = append(s.resolution.pending, unresolved{n, e.Inputs, s.Parameters})
	switch e.Type {
	case events.NodeRetry:
		n.retry = &retry{perAttempt: e.PerAttempt}
	case events.NodePod, events.NodeHTTP:
		s.fixGlobals(n, e.Globals)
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
		s.want(s.anchor())
	}
}

func (s *State) rejectNode(at time.Time) {
	n := s.addNode()
	if n.Owner != nil && n.Boundary != nil {
		n.Boundary.frame.broken = n
	}
	s.finishNode(n, at)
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
		f.ready.add(&f.calls[i])
	}
}

func (f *frame) offer(task *call) {
	if task.step.Wanted && task.waitingFor == 0 && task.hasMoreToStart() {
		f.ready.add(task)
	}
}

func (s *State) finishNode(n *Node, at time.Time) {
	if n.Pod != nil {
		s.finishPod(n, at)
	}
	delete(s.gauges, n.Name)
	if n.Memo != nil {
		s.answer(cacheEffect(n)) // It may end while it is still asking.
	}
	if n.retry == nil {
		s.valueBytes += sizeOf(n.Outputs)
	}
	s.release(n)
}

// release lets what waits for a finished node go on, unless that must still wait for the node's hooks.
func (s *State) release(n *Node) {
	s.touch(n)
	switch {
	case n.Owner != nil:
		s.touch(n.Owner)
	case n.Daemoned:
		s.daemonEnded(n)
	case n.Parent != nil && !n.awaitsHooks:
		s.letFollow(n)
	}
	if n.IsAttempt() && n.Parent.Daemoned {
		s.touch(n.Boundary) // It may have been waiting for this attempt, and must dismiss the next.
	}
}

func (s *State) letFollow(n *Node) {
	n.Parent.unfinished--
	s.touch(n.Parent)
	if n.call != nil && !n.IsAttempt() {
		s.finishCall(n)
	}
}

func (s *State) finishCall(n *Node) {
	f := n.Boundary.frame
	s.touch(n.Boundary)
	if n.IsRun() {
		f.active--
		if n.Phase.Unsuccessful() {
			f.failed = cmp.Or(f.failed, n)
		}
	}
	if n.call.node != n {
		return
	}
	f.ready.remove(n.call)
	for _, dependent := range n.Boundary.Plan.Dependents[n.Step.Index] {
		f.calls[dependent].waitingFor--
		f.offer(&f.calls[dependent])
	}
}

// locationBytes is about what an artifact's location holds.
const locationBytes = 512

func sizeOf(values events.Outputs) (size int) {
	for _, parameter := range values.Parameters {
		size += len(parameter.Value)
	}
	for _, artifact := range values.Artifacts {
		size += locationBytes + len(cmp.Or(artifact.Raw, &events.Raw{}).Data)
	}
	if values.Result != nil {
		size += len(*values.Result)
	}
	return size
}
