package workflow

import (
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// The containers of a set are nodes inside their pod's, in the order of their declaration. They only show
// how far it has got: the outcome is the pod's.

func (s *State) memberNames(n *Node) (names []string) {
	if set := n.routine.ContainerSet; set != nil {
		scope := s.nodeScope(n, n.StartedAt, "pod")
		for _, member := range set.Containers {
			name, _ := scope.Render(member.Name, expression.Lenient)
			names = append(names, name)
		}
	}
	return names
}

func (d *decision) addMembers(n *Node) {
	if len(n.Children) > 0 {
		return
	}
	for _, name := range d.memberNames(n) {
		d.Emit(events.NodeStarted{Placement: d.place(n.Name+"."+name, n, ""), Type: events.NodeContainer, DisplayName: name})
	}
}

func (d *decision) noteMembers(n *Node, seen []pod.Member) {
	d.addMembers(n)
	for _, member := range seen {
		switch node := n.member(member.Name); {
		case node == nil || node.Finished():
		case member.Phase.Finished():
			d.end(member.Phase, events.NodeEnd{Node: node.Name, Message: member.Message, Cause: events.CausePodFailed})
		case member.Phase == events.Running && node.Phase == events.Pending:
			d.Emit(events.ContainerRunning{Node: node.Name})
		}
	}
}

func (n *Node) member(container string) *Node {
	for _, child := range n.Children {
		if child.DisplayName == container {
			return child
		}
	}
	return nil
}

// endMembers leaves none waiting for a pod that is over.
func (d *decision) endMembers(n *Node, phase events.Phase, why reason) {
	for _, child := range n.Children {
		if child.Type == events.NodeContainer && !child.Finished() {
			d.end(phase, why.endOf(child))
		}
	}
}
