package workflow

import (
	"fmt"
	"hash/fnv"
	"strconv"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// draft makes the node that a placement describes, without adding it to the tree.
func (t *tree) draft(place events.Placement) *Node { return t.link(t.run.Draft(place)) }

// link gives a node of the history its place in the index, and what it inherits there.
func (t *tree) link(facts *history.Node) *Node {
	n := &Node{Node: facts, Parent: t.run.indexed(facts.Parent), Boundary: t.run.indexed(facts.Boundary)}
	n.Owner = t.run.indexed(facts.Owner)
	if owner := n.Owner; owner != nil {
		n.depth, n.handler = owner.depth, owner.handler || n.Hook == spec.ExitHook
		if !n.handler && owner.Parent != nil {
			n.deadline = owner.Parent.deadline
		}
	}
	if n.Parent == nil {
		return n
	}
	n.deadline, n.handler = n.Parent.deadline, n.Parent.handler
	if n.Boundary != nil {
		n.depth = n.Boundary.depth + 1
	}
	if n.Step != nil {
		n.call = &n.Boundary.frame.calls[n.Step.Index]
	}
	return n
}

// unusedName is Argo's name for a node, with an ordinal if another node has that already. A DAG's task named onExit
// and the DAG's exit handler are both DAG.onExit to Argo.
func (t *tree) unusedName(name string) string {
	unused := name
	for ordinal := 2; t.run.Node(unused) != nil; ordinal++ {
		unused = name + history.OrdinalMark + strconv.Itoa(ordinal)
	}
	return unused
}

// place gives a new node a name and an ID that no other has. The ID is Argo's hash of the name, rehashed if need be.
func (t *tree) place(name string, parent *Node, step string) events.Placement {
	if parent == nil {
		return events.Placement{Node: name, ID: name}
	}
	name = t.unusedName(name)
	place := events.Placement{Node: name, Parent: parent.Name, Step: step}
	hash := fnv.New32a()
	for text := name; place.ID == "" || t.run.HasID(place.ID); text = "+" {
		hash.Write([]byte(text))
		place.ID = t.run.Stream.Name + "-" + strconv.FormatUint(uint64(hash.Sum32()), 10)
	}
	return place
}

// podName is Argo's. After a retry it has a suffix, so that the earlier pod keeps its name, its log and its artifacts.
func (t *tree) podName(n *Node) string {
	if retries := len(t.run.EarlierRuns); retries > 0 {
		return fmt.Sprintf("%s-%s-t%d", t.run.ArgoPodName(n.Node), t.run.Stream.UID[:5], retries)
	}
	return t.run.ArgoPodName(n.Node)
}
