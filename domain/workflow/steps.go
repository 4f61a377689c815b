package workflow

import (
	"cmp"
	"fmt"

	"github.com/wakeline/wakeline/events"
)

// advanceSteps runs the groups in order. A group's node is moved from here, by its Steps node.
func (d *decision) advanceSteps(n *Node) {
	if group := n.lastChild(); group == nil || group.Finished() {
		failure := d.stopsStarting(n)
		if group != nil && group.Phase.Unsuccessful() {
			failure = group.Message
		}
		if failure != "" || len(n.Children) == len(n.routine.Groups) {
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
	if group.unfinished > 0 || (n.frame.ready.len() > 0 && stopped == "") {
		return
	}
	if message := cmp.Or(stopped, firstUnexcusedFailure(group)); message != "" {
		d.fail(group, message)
	} else {
		d.end(events.Succeeded, events.NodeEnd{Node: group.Name})
	}
	d.agenda.addFirst(n)
}

func (d *decision) endSteps(n *Node, failure string) {
	switch {
	case d.awaitsDaemons(n):
	case failure != "":
		d.endWithOutputs(n, events.Failed, failure)
	default:
		d.endWithOutputs(n, events.Succeeded, "")
	}
}

func firstUnexcusedFailure(group *Node) string {
	for _, step := range group.Children {
		if step.Phase.Unsuccessful() && !step.call.Excuses(step.Phase) {
			return childFailed(step)
		}
	}
	return ""
}

func childFailed(child *Node) string { return fmt.Sprintf("child '%s' failed", child.ID) }
