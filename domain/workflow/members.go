package workflow

import (
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// The containers of a set are nodes inside their pod's, in the order of their declaration. They only show
// how far it has got: the outcome is the pod's.

func (pr *podRules) addMembers(n *Node) {
	if len(n.Children) > 0 {
		return
	}
	for _, name := range pr.scopes.memberNames(n) {
		pr.journal.Emit(events.NodeStarted{
			Placement: pr.tree.place(n.Name+"."+name, n, ""), Type: events.NodeContainer, DisplayName: name,
		})
	}
}

func (pr *podRules) noteMembers(n *Node, seen []pod.Member) {
	pr.addMembers(n)
	for _, member := range seen {
		switch node := n.member(member.Name); {
		case node == nil || node.Finished():
		case member.Phase.Finished():
			pr.finisher.end(member.Phase, events.NodeEnd{
				Node: node.Name, Message: member.Message, Cause: events.CausePodFailed,
			})
		case member.Phase == events.Running && node.Phase == events.Pending:
			pr.journal.Emit(events.ContainerRunning{Node: node.Name})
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
