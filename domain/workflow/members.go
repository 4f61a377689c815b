package workflow

import (
	"cmp"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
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
			d.end(member.Phase, events.NodeEnd{Node: node.Name, Message: member.Message})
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
func (d *decision) endMembers(n *Node, phase events.Phase, message string) {
	for _, child := range n.Children {
		if child.Type == events.NodeContainer && !child.Finished() {
			d.end(phase, events.NodeEnd{Node: child.Name, Message: message})
		}
	}
}

func (n *Node) memberNeeds() (needs []*Node) {
	members := n.Parent.routine.ContainerSet.Containers
	for i, member := range members {
		if slices.Contains(members[n.Position].Dependencies, member.Name) {
			needs = append(needs, n.Parent.Children[i])
		}
	}
	return needs
}

// lastMembers are those that no other depends on.
func (n *Node) lastMembers() []*Node {
	members := cmp.Or(n.routine.ContainerSet, &spec.ContainerSet{}).Containers
	return slices.DeleteFunc(slices.Clone(n.Children), func(child *Node) bool {
		return slices.ContainsFunc(members, func(other spec.Member) bool { return slices.Contains(other.Dependencies, members[child.Position].Name) })
	})
}
