package workflow

import (
	"cmp"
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
	case events.NodeAdmitted:
		s.fixGlobals(s.nodes[e.Node], e.Globals)
		s.open(s.nodes[e.Node], at)
	case events.OutputsSupplied:
		n := s.nodes[e.Node]
		n.Outputs.Parameters, n.Message = slices.Concat(n.Outputs.Parameters, e.Parameters), cmp.Or(e.Message, n.Message)
	case events.ProgressReported:
		s.nodes[e.Node].progressReports++
		s.setProgress(s.nodes[e.Node], e.Progress)
	case events.HooksFinished:
		n := s.nodes[e.Node]
		n.awaitsHooks = false
		s.release(n)
	case events.LoopExpanded:
		owner := s.nodes[e.Node]
		c := &owner.frame.calls[owner.routine.Call(e.Step).Index]
		c.items, c.itemTags = e.Items, e.Tags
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
			c.addRun(n)
		}
		if len(c.runs) == len(c.items) {
			n.Boundary.frame.ready.remove(c)
		}
	}
	return n
}

func (s *State) startNode(e events.NodeStarted, at time.Time) {
	n := s.addNode(e.Placement, e.Type, at)
	n.DisplayName, n.Inputs, n.InputArtifacts, n.awaitsHooks = e.DisplayName, e.Inputs, e.Artifacts, len(s.hookNames(n)) > 0
	s.valueBytes += sizeOf(events.Outputs{Parameters: e.Inputs, Artifacts: e.Artifacts, Result: &e.DisplayName})
	if !e.Deadline.At.IsZero() && moment.Earliest(e.Deadline.At, n.deadline.At).Equal(e.Deadline.At) {
		n.deadline = e.Deadline
	}
	switch e.Type {
	case events.NodeTaskGroup:
	case events.NodeStepGroup:
		for _, step := range n.Parent.routine.Groups[len(n.Parent.Children)-1] {
			n.Parent.frame.ready.add(&n.Parent.frame.calls[step.Index])
		}
	case events.NodeContainer:
		n.Phase = events.Pending
		s.setProgress(n, events.Progress{Total: 1})
		return
	default:
		s.equip(n, e)
	}
	if n.held = e.Held; n.held {
		n.Phase = events.Pending
		s.touch(n)
	} else {
		s.open(n, at)
	}
}

// equip gives a node that runs a template what its type needs.
func (s *State) equip(n *Node, e events.NodeStarted) {
	n.routine = s.routineOf(n)
	n.routine, _ = s.namedRoutine(n) // The decision to start the node has checked the names.
	switch e.Type {
	case events.NodeRetry:
		n.retry = &retry{perAttempt: e.PerAttempt}
	case events.NodePod, events.NodeHTTP:
		s.fixGlobals(n, e.Globals)
		n.plannedPod = &Pod{Name: e.Pod, node: n, startBy: e.StartBy, unguarded: e.Unguarded}
		s.setProgress(n, events.Progress{Total: 1})
	case events.NodeSuspend:
		if n.suspension = (&suspension{}); e.ResumeAfter != nil {
			n.suspension.length = new(time.Duration(*e.ResumeAfter * float64(time.Second)))
		}
		s.setProgress(n, events.Progress{Total: 1})
	default:
		n.frame = newFrame(n, e.Targets)
	}
	if needsAnchor(n.routine) {
		s.want(s.anchor())
	}
}

func (s *State) rejectNode(e events.NodeRejected, at time.Time) {
	n := s.addNode(e.Placement, events.NodeTypeSkipped, at)
	n.awaitsHooks = len(s.hookNames(n)) > 0
	if n.Owner != nil && n.Boundary != nil {
		n.Boundary.frame.broken = n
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
	if task.wanted && task.waitingFor == 0 && task.hasMoreToStart() {
		f.ready.add(task)
	}
}

func (s *State) finishNode(n *Node, phase events.Phase, end events.NodeEnd, at time.Time) {
	n.Phase, n.Message, n.FinishedAt, n.held = phase, end.Message, at, false
	n.Outputs, n.ExitCode, n.final = end.Outputs, end.ExitCode, end.Final
	n.Host, n.Usage, s.Usage = cmp.Or(end.Host, n.Host), end.Usage, AddUsage(s.Usage, end.Usage)
	if n.Pod != nil {
		s.finishPod(n, at)
	}
	if phase == events.Succeeded {
		s.setProgress(n, events.Progress{Done: n.Progress.Total, Total: n.Progress.Total})
	}
	if delete(s.gauges, n.Name); n.Memo != nil {
		s.answer(cacheEffect(n)) // It may end while it is still asking.
	}
	s.valueBytes += sizeOf(n.Outputs)
	s.exportGlobals(n.Outputs)
	if last := n.lastChild(); n.retry != nil && last != nil {
		n.Outputs, n.ExitCode, n.Host = last.Outputs, last.ExitCode, last.Host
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

func (s *State) exportGlobals(outputs events.Outputs) {
	for _, output := range outputs.Parameters {
		if name := output.GlobalName; name != "" {
			s.Outputs = put(s.Outputs, events.Parameter{Name: name, Value: output.Value}, func(p events.Parameter) bool { return p.Name == name })
		}
	}
	for _, output := range outputs.Artifacts {
		if name := output.GlobalName; name != "" {
			global := events.Artifact{Name: name, Location: output.Location, Archive: output.Archive}
			s.OutputArtifacts = put(s.OutputArtifacts, global, func(a events.Artifact) bool { return a.Name == name })
		}
	}
}

// put replaces the element that matches, or appends.
func put[T any](list []T, value T, matches func(T) bool) []T {
	at := slices.IndexFunc(list, matches)
	if at < 0 {
		return append(list, value)
	}
	list[at] = value
	return list
}
