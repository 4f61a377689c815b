package workflow

import (
	"time"

	"github.com/wakeline/wakeline/events"
)

// revision is the work of carrying a retry's parameters into the nodes that it has reopened.
type revision struct {
	// hasChangedParameters stays set: a later retry may reopen a node that started before the change.
	hasChangedParameters bool
	outdated             queue[*Node]
	// removed counts the nodes that have left the tree since the retry.
	removed int
}

func (s *State) beginRevision(e events.WorkflowRetried) {
	s.revision = revision{hasChangedParameters: s.revision.hasChangedParameters || len(e.Parameters) > 0}
	for _, name := range e.Outdated {
		s.revision.outdated.add(s.Node(name))
	}
}

func (s *State) applyRevision(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.NodeRevised:
		s.applyNodeRevised(e)
	case events.LoopRevised:
		s.countItems(e.Items)
		s.withdraw(at)
		s.recountAround(s.Node(e.Node))
	case events.NodesWithdrawn:
		withdrawn := s.withdraw(at)
		if boundary := withdrawn[0].Boundary; boundary != nil {
			s.recountAround(boundary)
		}
	}
}

func (s *State) applyNodeRevised(e events.NodeRevised) {
	n := s.Node(e.Node)
	s.revision.outdated.remove(n)
	s.valueBytes += sizeOf(events.Outputs{Parameters: e.Inputs, Artifacts: e.Artifacts, Result: &e.DisplayName})
	if n.retry != nil {
		n.retry.perAttempt = e.PerAttempt
	}
	if n.Type == events.NodeDAG {
		s.recount(n)
	}
}

// withdraw gives the nodes that the history has just handed to the earlier run, which must move no more.
func (s *State) withdraw(at time.Time) []*Node {
	withdrawn := s.dropRemoved(at)
	for _, n := range withdrawn {
		n.awaitsHooks = false
		s.revision.outdated.remove(n)
		s.touch(n)
	}
	return withdrawn
}

// recountAround recounts a reopened Steps or DAG node, and its groups.
func (s *State) recountAround(owner *Node) {
	for _, child := range s.allIndexed(owner.Node.Children) {
		if child.Type == events.NodeStepGroup || child.Type == events.NodeTaskGroup {
			s.recount(child)
		}
	}
	s.recount(owner)
}
