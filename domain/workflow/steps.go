package workflow

import (
	"fmt"

	"github.com/wakeline/wakeline/events"
)

// advanceSteps runs the groups in order. A group's node is moved from here, by its Steps node.
func (sq *sequencer) advanceSteps(n *Node) {
	if group := n.lastChild(); group == nil || group.Finished() {
		failure := sq.stopsStarting(n)
		if group != nil && group.Phase.Unsuccessful() {
			failure = passOn(group)
		}
		if failure.given() || len(n.Children) == len(n.routine.Groups) {
			sq.endSteps(n, failure)
			return
		}
		if sq.control.isPaused() {
			sq.schedule.starve(n)
			return
		}
		name := fmt.Sprintf("%s[%d]", n.Name, len(n.Children))
		sq.journal.Emit(events.NodeStarted{Placement: sq.tree.place(name, n, ""), Type: events.NodeStepGroup})
	}
	sq.startReadyCalls(n)
	group, stopped := n.lastChild(), sq.stopsStarting(n)
	if group.unfinished > 0 || (n.frame.ready.Len() > 0 && !stopped.given()) {
		return
	}
	if stopped.given() {
		sq.finisher.fail(group, stopped)
	} else if failed := unexcusedFailures(group); len(failed) > 0 {
		sq.finisher.fail(group, childFailed(failed...))
	} else {
		sq.finisher.end(events.Succeeded, events.NodeEnd{Node: group.Name})
	}
	sq.schedule.enqueueFirst(n)
}

func (sq *sequencer) endSteps(n *Node, failure reason) {
	sq.podRules.dismissDaemons(n)
	switch {
	case n.frame.hasDaemonLeft():
	case failure.given():
		sq.finisher.endWithOutputs(n, events.Failed, failure)
	default:
		sq.finisher.endWithOutputs(n, events.Succeeded, reason{})
	}
}

func unexcusedFailures(group *Node) (failed []*Node) {
	for _, step := range group.Children {
		if step.Phase.Unsuccessful() && !step.call.Excuses(step.Phase) {
			failed = append(failed, step)
		}
	}
	return failed
}
