package workflow

import (
	"slices"

	"github.com/wakeline/wakeline/events"
)

// A daemon counts as done for what follows it once it is ready. Its steps or its DAG stop it at their end,
// and wait for that, so that it outlives no lock of theirs.

// daemonReady lets what follows the step go on. Under a retryStrategy the step is the Retry node.
func (s *State) daemonReady(n *Node) {
	step := n
	if n.IsAttempt() {
		step = n.Parent
	}
	n.Pod.serving = true
	s.servingPods++
	if step.Daemoned && !step.isFollowed {
		step.isFollowed, step.Boundary.frame.daemons = true, append(step.Boundary.frame.daemons, step)
		s.letFollow(step)
	}
}

func (s *State) daemonEnded(n *Node) {
	if n.Phase.Unsuccessful() && !n.call.Excuses(n.Phase) {
		n.Boundary.frame.broken = n
	}
	s.touch(n.Boundary)
}

func (d *decision) noteReady(n *Node, address string) {
	if address == "" || n.Address != "" || n.Pod.stop != nil || !n.routine.IsDaemon() {
		return
	}
	if d.Emit(events.DaemonReady{Node: n.Name, Address: address}); n.call == nil {
		d.dismiss(n) // Nothing follows a root or a hook.
	}
}

// awaitsDaemons dismisses a Steps or DAG node's daemons, and reports whether any has yet to end.
func (d *decision) awaitsDaemons(n *Node) bool {
	for _, daemon := range n.frame.daemons {
		d.dismiss(daemon)
	}
	return slices.ContainsFunc(n.frame.daemons, func(daemon *Node) bool { return !daemon.isOver() })
}

func (d *decision) dismiss(n *Node) {
	switch last := n.lastChild(); {
	case n.Finished():
	case n.retry != nil && last.Finished():
		d.end(events.Succeeded, events.NodeEnd{Node: n.Name})
	case n.retry != nil:
		d.dismiss(last)
	case n.Pod.stop == nil:
		d.Emit(events.PodStopRequested{Node: n.Name, Reason: "the daemon is no longer needed", GiveUpAt: d.now.Add(stopTimeout), Dismissed: true})
	}
}
