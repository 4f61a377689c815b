package workflow

import (
	"slices"

	"github.com/wakeline/wakeline/events"
)

// A daemon counts as done for what follows it once it is ready. Its steps or its DAG stop it at their end,
// and wait for that, so that it outlives no lock of theirs.

func (pr *podRules) noteReady(n *Node, address string) {
	if address == "" || n.Address != "" || n.Pod.stop != nil || !n.routine.IsDaemon() {
		return
	}
	pr.journal.Emit(events.DaemonReady{Node: n.Name, Address: address})
	if n.call == nil {
		pr.dismiss(n) // Nothing follows a root or a hook.
	}
}

// dismissDaemons stops those of a Steps or DAG node that has nothing more to run.
func (pr *podRules) dismissDaemons(n *Node) {
	for _, daemon := range n.frame.daemons {
		pr.dismiss(daemon)
	}
}

func (f *frame) hasDaemonLeft() bool {
	return slices.ContainsFunc(f.daemons, func(daemon *Node) bool { return !daemon.isOver() })
}

func (pr *podRules) dismiss(n *Node) {
	switch last := n.lastChild(); {
	case n.Finished():
	case n.retry != nil && last.Finished():
		pr.finisher.end(events.Succeeded, events.NodeEnd{Node: n.Name})
	case n.retry != nil:
		pr.dismiss(last)
	case n.Pod.stop == nil:
		pr.journal.Emit(events.PodStopRequested{
			Node: n.Name, Reason: "the daemon is no longer needed", GiveUpAt: pr.journal.now.Add(stopTimeout),
			Dismissed: true,
		})
	}
}
