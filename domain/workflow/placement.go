package workflow

import (
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// draft makes the node that a placement describes, without adding it to the tree.
func (s *State) draft(place events.Placement) *Node {
	n := &Node{Name: place.Node, ID: place.ID, Template: place.Template, Origin: place.Origin, Parent: s.nodes[place.Parent]}
	parent := n.Parent
	if parent == nil {
		return n
	}
	if place.Hook != "" {
		n.Parent, n.Owner, n.Hook, n.Boundary, n.depth = nil, parent, place.Hook, parent.Boundary, parent.depth
		if n.handler = parent.handler || n.Hook == spec.ExitHook; !n.handler && parent.Parent != nil {
			n.deadline = parent.Parent.deadline
		}
		return n
	}
	n.Boundary, n.Position, n.deadline, n.handler = parent.Boundary, len(parent.Children), parent.deadline, parent.handler
	if parent.frame != nil {
		n.Boundary = parent
	}
	if n.Boundary != nil {
		n.depth = n.Boundary.depth + 1
	}
	if n.IsAttempt() {
		n.call, n.item = parent.call, parent.item
	} else if place.Step != "" {
		n.call = &n.Boundary.frame.calls[n.Boundary.routine.Call(place.Step).Index]
		n.item = n.call.nextItem()
	}
	return n
}

// ordinalMark is in no name of a step or a hook, and never ends an item's.
const ordinalMark = "~"

// unusedName is Argo's name for a node, with an ordinal if another node has that already. A DAG's task named onExit
// and the DAG's exit handler are both DAG.onExit to Argo.
func (s *State) unusedName(name string) string {
	unused := name
	for ordinal := 2; s.nodes[unused] != nil; ordinal++ {
		unused = name + ordinalMark + strconv.Itoa(ordinal)
	}
	return unused
}

func withoutOrdinal(name string) string {
	if stem, marked := strings.CutSuffix(strings.TrimRight(name, "0123456789"), ordinalMark); marked {
		return stem
	}
	return name
}

// place gives a new node a name and an ID that no other has. The ID is Argo's hash of the name, rehashed if need be.
func (s *State) place(name string, parent *Node, step string) events.Placement {
	if parent == nil {
		return events.Placement{Node: name, ID: name}
	}
	name = s.unusedName(name)
	place := events.Placement{Node: name, Parent: parent.Name, Step: step}
	hash := fnv.New32a()
	for text := name; place.ID == "" || s.ids[place.ID]; text = "+" {
		hash.Write([]byte(text))
		place.ID = s.Stream.Name + "-" + strconv.FormatUint(uint64(hash.Sum32()), 10)
	}
	return place
}

// podName is Argo's: the workflow's name for the root, and otherwise the ID with the template's name in it.
// After a retry it has a suffix, so that the earlier pod keeps its name, its log and its artifacts.
func (s *State) podName(n *Node) string {
	if retries := len(s.EarlierRuns); retries > 0 {
		return fmt.Sprintf("%s-%s-t%d", s.FirstPodName(n), s.Stream.UID[:5], retries)
	}
	return s.FirstPodName(n)
}

// FirstPodName is what Argo's clients take the name of a node's pod to be.
func (s *State) FirstPodName(n *Node) string {
	if n.ID == s.Stream.Name || n.Template == "" {
		return n.ID
	}
	return s.Stream.Name + "-" + strings.ToLower(n.Template) + strings.TrimPrefix(n.ID, s.Stream.Name)
}
