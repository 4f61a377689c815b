package workflow

import (
	"fmt"

	"github.com/wakeline/wakeline/events"
)

// advanceSteps runs the groups in order. A group's node is moved from here, by its Steps node.
func (d *decision) advanceSteps(n *Node) {
	if group := n.lastChild(); group == nil || group.Finished() {
		failure := d.stopsStarting(n)
		if group != nil && group.Phase.Unsuccessful() {
			failure = passOn(group)
		}
		if failure.given() || len(n.Children) == len(n.routine.Groups) {
			d.endSteps(n, failure)
			return
		}
		if d.isPaused() {
			d.starved.add(n)
			return
		}
		name := fmt.Sprintf("%s[%d]", n.Name, len(n.Children))
		d.Emit(events.NodeStarted{Placement: d.place(name, n, ""), Type: events.NodeStepGroup})
	}
	d.startReadyCalls(n)
	group, stopped := n.lastChild(), d.stopsStarting(n)
	if group.unfinished > 0 || (n.frame.ready.len() > 0 && !stopped.given()) {
		return
	}
	if stopped.given() {
		d.fail(group, stopped)
	} else if failed := unexcusedFailures(group); len(failed) > 0 {
		d.fail(group, childFailed(failed...))
	} else {
		d.end(events.Succeeded, events.NodeEnd{Node: group.Name})
	}
	d.agenda.addFirst(n)
}

func (d *decision) endSteps(n *Node, failure reason) {
	switch {
	case d.awaitsDaemons(n):
	case failure.given():
		d.endWithOutputs(n, events.Failed, failure)
	default:
		d.endWithOutputs(n, events.Succeeded, reason{})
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
