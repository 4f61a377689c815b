package history

import "github.com/wakeline/wakeline/events"

// ItemsAhead counts the items of running loops that have not started, which Progress leaves out as Argo's does.
func (w *Workflow) ItemsAhead() int {
	if w.Finished() {
		return 0
	}
	return w.itemsAhead
}

func (n *Node) itemsAhead() (count int) {
	for i := 0; i < len(n.Steps) && !n.Finished(); i++ {
		for _, run := range n.Steps[i].runs {
			if run == nil {
				count++
			}
		}
	}
	return count
}

// recountItems follows the events that take nodes out of the tree.
func (w *Workflow) recountItems(event events.Event) {
	switch event.(type) {
	case events.WorkflowRetried, events.NodesRetried, events.LoopRevised, events.NodesWithdrawn:
		w.itemsAhead = 0
		for _, n := range w.Nodes {
			w.itemsAhead += n.itemsAhead()
		}
	}
}
