package workflow

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func (s *State) applyNode(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.NodeStarted:
		s.startNode(e, at)
	case events.NodeSkipped:
		s.finishNode(s.addNode(e.Placement, events.NodeTypeSkipped, at), events.Skipped, events.NodeEnd{Message: e.Message}, at)
	case events.NodeOmitted:
		s.finishNode(s.addNode(e.Placement, events.NodeTypeSkipped, at), events.Omitted, events.NodeEnd{Message: e.Message}, at)
	case events.NodeRejected:
		s.rejectNode(e, at)
	case events.HooksFinished:
		n := s.nodes[e.Node]
		n.awaitsHooks = false
		s.release(n)
	case events.LoopExpanded:
		owner := s.nodes[e.Node]
		owner.frame.calls[owner.routine.Call(e.Step).Index].items = e.Items
		for _, item := range e.Items {
			s.valueBytes += len(item)
		}
	case events.NodeSucceeded:
		s.finishNode(s.nodes[e.Node], events.Succeeded, e.NodeEnd, at)
	case events.NodeFailed:
		s.finishNode(s.nodes[e.Node], events.Failed, e.NodeEnd, at)
	case events.NodeErrored:
		s.finishNode(s.nodes[e.Node], events.Error, e.NodeEnd, at)
	case events.RetryScheduled:
		n := s.nodes[e.Node]
		n.retry.scheduled, n.retry.since, n.retry.dueAt = e.Attempt, at, e.DueAt
		if e.Backoff != "" {
			n.Message = "Backoff for " + e.Backoff
		}
		s.touch(n)
	case events.BackoffElapsed:
		n := s.nodes[e.Node]
		n.retry.dueAt, n.Message = time.Time{}, ""
		s.touch(n)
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

func (s *State) addNode(place events.Placement, nodeType events.NodeType, at time.Time) *Node {
	n := s.draft(place)
	n.Type, n.Phase, n.StartedAt = nodeType, events.Running, at
	s.nodes[n.Name], s.ids[n.ID], s.Nodes = n, true, append(s.Nodes, n)
	s.valueBytes += len(n.Name) + len(place.Parent)
	if n.Parent != nil {
		n.Parent.Children = append(n.Parent.Children, n)
		n.Parent.unfinished++
	}
	if n.Owner != nil {
		n.Owner.Hooks = append(n.Owner.Hooks, n)
	}
	switch c := n.call; {
	case nodeType == events.NodeTaskGroup:
		c.node = n
	case n.isRun():
		n.Boundary.frame.active++
		if c.items == nil {
			c.node = n
		} else {
			c.runs = append(c.runs, n)
		}
		if len(c.runs) == len(c.items) {
			n.Boundary.frame.ready.remove(c)
		}
	}
	return n
}

func (s *State) startNode(e events.NodeStarted, at time.Time) {
	n := s.addNode(e.Placement, e.Type, at)
	n.DisplayName, n.Inputs, n.awaitsHooks = e.DisplayName, e.Inputs, len(s.hookNames(n)) > 0
	s.valueBytes += sizeOf(e.Inputs, &e.DisplayName)
	if !e.Deadline.At.IsZero() && moment.Earliest(e.Deadline.At, n.deadline.At).Equal(e.Deadline.At) {
		n.deadline = e.Deadline
	}
	switch e.Type {
	case events.NodeTaskGroup:
	case events.NodeStepGroup:
		for _, step := range n.Parent.routine.Groups[len(n.Parent.Children)-1] {
			n.Parent.frame.ready.add(&n.Parent.frame.calls[step.Index])
		}
	case events.NodeRetry:
		n.routine, n.retry = s.routineOf(n), &retry{perAttempt: e.PerAttempt}
	case events.NodePod:
		n.routine, n.Phase = s.routineOf(n), events.Pending
		s.PodsTotal++
		s.addPod(&Pod{Name: e.Pod, node: n, startBy: e.StartBy, unguarded: e.Unguarded})
	default:
		n.routine = s.routineOf(n)
		n.frame = newFrame(n, e.Targets)
	}
	s.touch(n)
}

func (s *State) rejectNode(e events.NodeRejected, at time.Time) {
	n := s.addNode(e.Placement, events.NodeTypeSkipped, at)
	n.awaitsHooks = len(s.hookNames(n)) > 0
	if n.Owner != nil && n.Boundary != nil {
		n.Boundary.frame.brokenHook = n
	}
	s.finishNode(n, events.Error, events.NodeEnd{Message: e.Message, Final: true}, at)
}

func (s *State) routineOf(n *Node) *spec.Routine {
	if n.call != nil && n.call.Inline != nil {
		return must(s.Program.Callee(n.call.owner.routine, n.call.Call, spec.Target{}))
	}
	return must(s.Program.Routine(n.Origin, n.Template))
}

func newFrame(owner *Node, targetNames []string) *frame {
	routine := owner.routine
	f := &frame{calls: make([]call, len(routine.Calls))}
	for i, declared := range routine.Calls {
		f.calls[i] = call{Call: declared, owner: owner, waitingFor: len(declared.Needs)}
	}
	if routine.DAG == nil {
		return f
	}
	if len(targetNames) == 0 {
		f.targets = routine.Leaves()
	}
	for _, name := range targetNames {
		f.targets = append(f.targets, routine.Call(name))
	}
	for unvisited := slices.Clone(f.targets); len(unvisited) > 0; unvisited = unvisited[1:] {
		if c := &f.calls[unvisited[0].Index]; !c.wanted {
			c.wanted, unvisited = true, append(unvisited, c.Needs...)
		}
	}
	for i := range f.calls {
		f.offer(&f.calls[i])
	}
	return f
}

func (f *frame) offer(task *call) {
	if task.wanted && task.waitingFor == 0 {
		f.ready.add(task)
	}
}

func (s *State) finishNode(n *Node, phase events.Phase, end events.NodeEnd, at time.Time) {
	n.Phase, n.Message, n.FinishedAt = phase, end.Message, at
	n.Outputs, n.ExitCode, n.final = end.Outputs, end.ExitCode, end.Final
	if end.Host != "" {
		n.Host = end.Host
	}
	if n.Pod != nil {
		s.finishPod(n, at)
	}
	s.valueBytes += sizeOf(n.Outputs.Parameters, n.Outputs.Result)
	s.exportGlobals(n.Outputs.Parameters)
	if last := n.lastChild(); n.retry != nil && last != nil {
		n.Outputs, n.ExitCode, n.Host = last.Outputs, last.ExitCode, last.Host
	}
	s.release(n)
}

// release lets what waits for a finished node go on, unless that must still wait for the node's hooks.
func (s *State) release(n *Node) {
	s.touch(n)
	if n.Owner != nil {
		s.touch(n.Owner)
	}
	if n.Parent == nil || n.awaitsHooks {
		return
	}
	n.Parent.unfinished--
	s.touch(n.Parent)
	if n.call != nil && !n.IsAttempt() {
		s.finishCall(n)
	}
}

func (s *State) finishCall(n *Node) {
	f := n.Boundary.frame
	s.touch(n.Boundary)
	if n.isRun() {
		f.active--
		if n.Phase.Unsuccessful() {
			f.failed++
		}
	}
	if n.call.node != n {
		return
	}
	f.ready.remove(n.call)
	for _, dependent := range n.call.Dependents {
		f.calls[dependent.Index].waitingFor--
		f.offer(&f.calls[dependent.Index])
	}
}

func sizeOf(parameters []events.Parameter, text *string) (size int) {
	for _, parameter := range parameters {
		size += len(parameter.Value)
	}
	if text != nil {
		size += len(*text)
	}
	return size
}

func (s *State) exportGlobals(outputs []events.Parameter) {
	for _, output := range outputs {
		if output.GlobalName == "" {
			continue
		}
		global := events.Parameter{Name: output.GlobalName, Value: output.Value}
		if at := slices.IndexFunc(s.Outputs, func(p events.Parameter) bool { return p.Name == global.Name }); at >= 0 {
			s.Outputs[at] = global
		} else {
			s.Outputs = append(s.Outputs, global)
		}
	}
}
