package workflow

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// revision is the work of carrying a retry's parameters into the nodes that it has reopened.
type revision struct {
	// hasChangedParameters stays set: a later retry may reopen a node that started before the change.
	hasChangedParameters bool
	outdated             queue[*Node]
	// ends are how the reopened nodes had ended, which one that is withdrawn shows again.
	ends map[*Node]nodeEnd
}

type nodeEnd struct {
	phase   events.Phase
	message string
	at      time.Time
}

// beginRevision comes before the nodes are reopened.
func (s *State) beginRevision(e events.WorkflowRetried) {
	changed := s.revision.hasChangedParameters || len(e.Parameters) > 0
	s.revision = revision{hasChangedParameters: changed, ends: map[*Node]nodeEnd{}}
	for _, name := range e.Outdated {
		s.revision.outdated.add(s.nodes[name])
	}
	for _, name := range e.Reopened {
		n := s.nodes[name]
		s.revision.ends[n] = nodeEnd{n.Phase, n.Message, n.FinishedAt}
	}
}

func (s *State) applyRevision(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.NodeRevised:
		s.applyNodeRevised(e)
	case events.LoopRevised:
		s.applyLoopRevised(e, at)
	case events.NodesWithdrawn:
		boundary := s.nodes[e.Removed[0]].Boundary
		gone := s.withdraw(e.Removed, at)
		if boundary != nil {
			s.recountAround(boundary, gone)
		}
	}
}

func (s *State) applyNodeRevised(e events.NodeRevised) {
	n := s.nodes[e.Node]
	s.revision.outdated.remove(n)
	n.DisplayName, n.Inputs, n.InputArtifacts = e.DisplayName, e.Inputs, e.Artifacts
	s.valueBytes += sizeOf(events.Outputs{Parameters: e.Inputs, Artifacts: e.Artifacts, Result: &e.DisplayName})
	if n.retry != nil {
		n.retry.perAttempt = e.PerAttempt
	}
	if n.Type == events.NodeDAG {
		aimed := newFrame(n, e.Targets)
		n.frame.targets = aimed.targets
		for i := range aimed.calls {
			n.frame.calls[i].wanted = aimed.calls[i].wanted
		}
		s.recount(n, nil)
	}
}

func (s *State) applyLoopRevised(e events.LoopRevised, at time.Time) {
	owner := s.nodes[e.Node]
	c := &owner.frame.calls[owner.routine.Call(e.Step).Index]
	gone := s.withdraw(e.Removed, at)
	c.items, c.itemTags = e.Items, e.Tags
	for _, item := range e.Items {
		s.valueBytes += len(item)
	}
	for name, item := range e.Moved {
		run := s.nodes[name]
		run.item = item
		if run.retry != nil {
			for _, attempt := range run.Children {
				attempt.item = item
			}
		}
	}
	slices.SortFunc(c.runs, func(a, b *Node) int { return cmp.Compare(a.item, b.item) })
	s.recountAround(owner, gone)
}

// withdraw hands nodes to the run that the retry ended, and gives them with all that they contain.
func (s *State) withdraw(names []string, at time.Time) map[*Node]bool {
	gone := s.removeNodes(names)
	for n := range gone {
		if end, wasReopened := s.revision.ends[n]; wasReopened {
			n.Phase, n.Message, n.FinishedAt = end.phase, end.message, end.at
		}
		n.held, n.awaitsHooks = false, false
		s.revision.outdated.remove(n)
		s.touch(n)
	}
	s.moveToEarlierRun(gone, at)
	return gone
}

// recountAround takes nodes that are gone out of a reopened Steps or DAG node, and out of its groups.
func (s *State) recountAround(owner *Node, gone map[*Node]bool) {
	isGone := func(n *Node) bool { return gone[n] }
	owner.Children = slices.DeleteFunc(owner.Children, isGone)
	for _, child := range owner.Children {
		if child.Type == events.NodeStepGroup || child.Type == events.NodeTaskGroup {
			child.Children = slices.DeleteFunc(child.Children, isGone)
			s.recount(child, gone)
		}
	}
	s.recount(owner, gone)
}
