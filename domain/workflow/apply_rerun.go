package workflow

import (
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// EarlierRun is how the workflow stood before one of its retries.
type EarlierRun struct {
	Phase                            events.Phase
	Message                          string
	StartedAt, FinishedAt, RetriedAt time.Time
	// Nodes are those that the retry took out of the tree. Their pods stay as long as the workflow's others.
	Nodes []*Node
}

func (s *State) applyRetried(e events.WorkflowRetried, at time.Time) {
	gone := s.removeNodes(e.Removed)
	run := EarlierRun{Phase: s.Phase, Message: s.Message, StartedAt: s.StartedAt, FinishedAt: s.FinishedAt, RetriedAt: at}
	s.EarlierRuns = append(s.EarlierRuns, run)
	s.moveToEarlierRun(gone, at)
	s.beginRevision(e)
	for _, name := range e.Reopened {
		s.reopen(s.nodes[name], gone)
	}
	for _, name := range e.Reopened {
		s.recount(s.nodes[name], gone)
	}
	s.restart(e.Parameters)
	if e.AskRepository {
		s.lookups.repository = nil
	}
}

func (s *State) moveToEarlierRun(gone map[*Node]bool, at time.Time) {
	run := &s.EarlierRuns[len(s.EarlierRuns)-1]
	s.Nodes = slices.DeleteFunc(s.Nodes, func(n *Node) bool {
		if gone[n] {
			run.Nodes = append(run.Nodes, n)
			s.forgetNode(n, at)
		}
		return gone[n]
	})
}

// removeNodes gives the named nodes and all inside them. The owner of a hook among them has hooks to run again.
func (s *State) removeNodes(names []string) map[*Node]bool {
	gone := map[*Node]bool{}
	var remove func(*Node)
	remove = func(n *Node) {
		gone[n] = true
		for _, inner := range slices.Concat(n.Children, n.Hooks) {
			remove(inner)
		}
	}
	for _, name := range names {
		n := s.nodes[name]
		if remove(n); n.Owner != nil {
			n.Owner.Hooks = slices.DeleteFunc(n.Owner.Hooks, func(hook *Node) bool { return hook == n })
			n.Owner.awaitsHooks = true
			s.touch(n.Owner)
		}
	}
	return gone
}

func (s *State) forgetNode(n *Node, at time.Time) {
	delete(s.nodes, n.Name)
	delete(s.ids, n.ID)
	s.Progress.Done, s.Progress.Total = s.Progress.Done-n.Progress.Done, s.Progress.Total-n.Progress.Total
	// A signal is recorded by the node's name, which is about to be another's.
	if s.toStop.has(n.Pod) {
		s.toStop.remove(n.Pod)
		s.scheduleDeletion(n.Pod, at, at)
	}
}

func (s *State) reopen(n *Node, gone map[*Node]bool) {
	n.Children = slices.DeleteFunc(n.Children, func(child *Node) bool { return gone[child] })
	n.Phase, n.Message, n.FinishedAt, n.final = events.Running, "", time.Time{}, false
	n.Outputs, n.ExitCode, n.deadline = events.Outputs{}, nil, events.Deadline{}
	n.awaitsHooks = len(s.hookNames(n)) > 0
	if n.claim != nil {
		n.claim, n.held, n.Phase = nil, true, events.Pending
	}
	if n.retry != nil {
		n.retry.dueAt = time.Time{}
	}
	s.touch(n)
}

// recount works out again what a reopened node keeps count of.
func (s *State) recount(n *Node, gone map[*Node]bool) {
	n.unfinished = 0
	for _, child := range n.Children {
		if !child.isOver() {
			n.unfinished++
		}
	}
	f := n.frame
	if f == nil {
		return
	}
	*f = frame{calls: f.calls, targets: f.targets}
	for i := range f.calls {
		c := &f.calls[i]
		c.forget(gone, n.Type == events.NodeSteps && c.Group >= len(n.Children))
		for _, run := range append([]*Node{c.node}, c.runs...) {
			if run != nil && run.isRun() && !run.isOver() {
				f.active++
			}
		}
	}
	for i := range f.calls {
		c := &f.calls[i]
		c.waitingFor = 0
		for _, need := range c.Needs {
			if node := f.calls[need.Index].node; node == nil || !node.isOver() {
				c.waitingFor++
			}
		}
		inOpenGroup := n.Type == events.NodeSteps && c.Group == len(n.Children)-1 && !n.lastChild().Finished()
		if c.hasMoreToStart() && (inOpenGroup || c.wanted && c.waitingFor == 0) {
			f.ready.add(c)
		}
	}
}

// forget drops a call's nodes that are gone, or with whole all of them. The items that they ran are to do again.
func (c *call) forget(gone map[*Node]bool, whole bool) {
	c.gathered, c.digest, c.redo = nil, nil, nil
	if whole || gone[c.node] {
		c.node, c.items, c.runs = nil, nil, nil
	}
	c.runs = slices.DeleteFunc(c.runs, func(run *Node) bool { return gone[run] })
	done := make([]bool, len(c.items))
	for _, run := range c.runs {
		done[run.item] = true
	}
	for item, isDone := range done {
		if !isDone {
			c.redo = append(c.redo, item)
		}
	}
}

func (c *call) hasMoreToStart() bool {
	if c.items != nil {
		return len(c.runs) < len(c.items) && (c.node == nil || !c.node.Finished())
	}
	return c.node == nil
}

// restart takes the workflow back to before its start, so that it queues, takes its locks and reads what it had missed anew.
func (s *State) restart(parameters []events.Parameter) {
	s.Phase, s.Message, s.Shutdown, s.Manifest.Spec.Shutdown = events.Pending, "", "", ""
	s.StartedAt, s.FinishedAt, s.ExpiresAt, s.deadline = time.Time{}, time.Time{}, time.Time{}, time.Time{}
	s.windDown, s.claims.own, s.reusable, s.globals = windDown{}, nil, nil, nil
	s.collection.retryAt = time.Time{}
	s.setSuspended(false)
	s.Parameters = slices.Clone(s.Parameters)
	for _, changed := range parameters {
		for _, own := range []*spec.WorkflowSpec{&s.Manifest.Spec, s.Program.Spec} {
			if own.Arguments.Find(changed.Name) == nil {
				own.Arguments.Parameters = append(own.Arguments.Parameters, spec.Parameter{Name: changed.Name})
			}
			argument := own.Arguments.Find(changed.Name)
			argument.Value, argument.ValueFrom = &changed.Value, nil
		}
		s.Parameters = put(s.Parameters, changed, func(p events.Parameter) bool { return p.Name == changed.Name })
	}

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
func (s *State) allNodes() []*Node {
	nodes := s.Nodes
	for _, run := range s.EarlierRuns {
		nodes = slices.Concat(nodes, run.Nodes)
	}
	return nodes
}
