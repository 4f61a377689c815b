package workflow

import (
	"strings"

	"github.com/wakeline/wakeline/events"
)

// A held node is in the tree, and Pending, and has started nothing. It takes its locks, then looks in its
// cache, and is admitted only if that has no outputs for it.

func (rn *runner) advanceHeld(n *Node) {
	reused := rn.cache.reusableFor(n)
	switch cut := rn.control.cutOff(n); {
	case cut.given() && len(n.Children) > 0:
		rn.journal.Emit(events.NodeAdmitted{Node: n.Name}) // A retry has reopened it, and it winds down as any other.
	case cut.given():
		rn.finisher.fail(n, cut)
	case rn.marks.has(n) && len(n.Children) == 0:
		rn.finisher.end(events.Succeeded, rn.marks.byNode[n.Name])
	case reused != nil && len(n.Children) == 0:
		rn.finisher.end(events.Succeeded, events.NodeEnd{
			Node: n.Name, Message: "original pod: " + reused.ID, Outputs: reused.Outputs, ExitCode: reused.ExitCode,
		})
	default:
		rn.admit(n)
	}
}

func (rn *runner) admit(n *Node) {
	err := rn.locks.await(n)
	if err == nil {
		err = rn.cache.await(n)
	}
	if err == nil {
		err = rn.throttle.awaitRoom(n)
	}
	switch {
	case isWaiting(err):
	case err != nil && len(n.Children) > 0:
		rn.control.abort("%s: %v", n.Name, err)
	case err != nil:
		rn.finisher.end(events.Error, events.NodeEnd{
			Node: n.Name, Message: err.Error(), Cause: events.CauseInvalid, Final: true,
		})
	default:
		foreseen := rn.builder.foresee(n)
		rn.journal.Emit(events.NodeAdmitted{Node: n.Name, Globals: foreseen.globals})
		rn.builder.warnOfTags(n, foreseen)
	}
}

// path names a node in a way that holds in another run. It is empty inside a hook.
func (n *Node) path() string {
	switch {
	case n.Owner != nil:
		return ""
	case n.Parent == nil:
		return "."
	}
	outer := n.Parent.path()
	if outer == "" || n.IsAttempt() {
		return outer
	}
	return outer + strings.TrimPrefix(n.PlainName(), n.Parent.Name)
}
