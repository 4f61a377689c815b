package workflow

import (
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func (s *State) applyRetried(e events.WorkflowRetried, at time.Time) {
	s.beginRevision(e)
	s.dropRemoved(at)
	for _, name := range e.Reopened {
		s.reopen(s.Node(name))
	}
	for _, name := range e.Reopened {
		s.recount(s.Node(name))
	}
	s.restart()
	if len(e.Parameters) > 0 {
		s.Program.Spec.Arguments = s.specThatRuns().Arguments
	}
	if e.AskRepository {
		s.lookups.repository = nil
	}
}

// dropRemoved gives the nodes that the history has just taken out of the tree. The owner of a hook among them has
// hooks to run again.
func (s *State) dropRemoved(at time.Time) []*Node {
	removed := s.allIndexed(s.EarlierRuns[len(s.EarlierRuns)-1].Nodes[s.revision.removed:])
	s.revision.removed += len(removed)
	s.Nodes = s.allIndexed(s.Workflow.Nodes)
	for _, n := range removed {
		if owner := n.Owner; owner != nil && s.Node(owner.Name) == owner {
			owner.Hooks, owner.awaitsHooks = s.allIndexed(owner.Node.Hooks), true
			s.touch(owner)
		}
		// A signal is recorded by the node's name, which is about to be another's.
		if s.toStop.has(n.Pod) {
			s.toStop.remove(n.Pod)
			s.scheduleDeletion(n.Pod, at, at)
		}
	}
	return removed
}

func (s *State) reopen(n *Node) {
	n.deadline, n.awaitsHooks, n.claim = events.Deadline{}, n.Hooked, nil
	if n.retry != nil {
		n.retry.dueAt = time.Time{}
	}
	s.touch(n)
}

// recount works out again what a reopened node keeps count of.
func (s *State) recount(n *Node) {
	n.Children, n.unfinished = s.allIndexed(n.Node.Children), 0
	for _, child := range n.Children {
		if !child.isOver() {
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
		s.relink(c)
		for _, run := range append([]*Node{c.node}, c.runs...) {
			if run != nil && run.IsRun() && !run.isOver() {
				f.active++
			}
		}
	}
	for i := range f.calls {
		c := &f.calls[i]
		c.waitingFor = 0
		for _, need := range c.step.Needs {
			if node := f.calls[need].node; node == nil || !node.isOver() {
				c.waitingFor++
			}
		}
		inOpenGroup := n.Type == events.NodeSteps && c.step.Group == len(n.Children)-1 && !n.lastChild().Finished()
		if c.hasMoreToStart() && (inOpenGroup || n.Type == events.NodeDAG && c.step.Wanted && c.waitingFor == 0) {
			f.ready.add(c)
		}
	}
}

// relink gives a call the nodes that its step still has. The items that have none are to do again.
func (s *State) relink(c *call) {
	c.gathered, c.digest, c.redo = nil, nil, nil
	c.node, c.runs = s.indexed(c.step.Node), s.allIndexed(c.step.Runs())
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

// restart takes the workflow back to before its start, so that it queues, takes its locks and reads what it had missed anew.
func (s *State) restart() {
	s.deadline, s.collection.retryAt = time.Time{}, time.Time{}
	s.windDown, s.claims.own, s.reusable, s.globals = windDown{}, nil, nil, nil

	// A deletion may be under way, so whatever was there is made again.
	s.budget.created, s.budget.stale = false, s.budget.translated
	for _, o := range s.objects {
		o.uid, o.deleted = "", false
	}
	clear(s.lookups.questions)
	maps.DeleteFunc(s.lookups.configMaps, func(q events.ConfigMapQuestion, read events.ConfigMapRead) bool {
		return q.Node != "" || !readsParameters(read.Value)
	})
	maps.DeleteFunc(s.Program.Library, func(_ events.Origin, stored *spec.WorkflowSpec) bool { return stored == nil })
	if s.Repository.IsZero() {
		s.lookups.repository = nil
	}
}

// allNodes has those of earlier runs too.
func (s *State) allNodes() []*Node { return slices.Concat(s.Nodes, s.allIndexed(s.EarlierNodes())) }
