package history

import "github.com/wakeline/wakeline/events"

// approvals are the Suspend nodes without a duration, from the oldest that has not finished.
type approvals []*Node

// apply follows the tree, which has the event already.
func (a *approvals) apply(event events.Event, tree *Tree) {
	if e, isStart := event.(events.NodeStarted); isStart && e.Type == events.NodeSuspend && e.ResumeAfter == nil {
		*a = append(*a, tree.Nodes[len(tree.Nodes)-1])
	}
	for len(*a) > 0 && (*a)[0].Finished() {
		*a = (*a)[1:]
	}
}

// Approval is the oldest Suspend node that only a person can end, or nil. It is nil too for a workflow that was
// submitted at format level 1, whose stored listing does not say so, and must agree with its events.
func (w *Workflow) Approval() *Node {
	if w.Finished() || !w.Live || w.legacy != nil {
		return nil
	}
	for _, n := range w.approvals {
		if n.Phase == events.Running {
			return n
		}
	}
	return nil
}
