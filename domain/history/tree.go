package history

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Tree is a workflow's nodes.
type Tree struct {
	// Nodes are in the order of their making, the root first.
	Nodes []*Node
	// Progress and Usage are the sums over all nodes.
	Progress events.Progress
	Usage    map[string]int64
	// itemsAhead counts the items of unfinished templates' loops that have not started.
	itemsAhead int

	made   int
	byName map[string]*Node
	ids    map[string]bool
	pods   map[string]*Pod
	// plans are by the version of the event that holds each. planned spares indexing one twice.
	plans   map[int]*Plan
	planned map[*events.Plan]*Plan

	footprints footprints
}

func newTree() Tree {
	return Tree{
		byName: map[string]*Node{}, ids: map[string]bool{}, pods: map[string]*Pod{},
		plans: map[int]*Plan{}, planned: map[*events.Plan]*Plan{},
	}
}

// Node finds a node by name, or gives nil.
func (t *Tree) Node(name string) *Node { return t.byName[name] }

// Root is nil before the first node.
func (t *Tree) Root() *Node {
	if len(t.Nodes) == 0 {
		return nil
	}
	return t.Nodes[0]
}

// HasID reports whether a node has that ID.
func (t *Tree) HasID(id string) bool { return t.ids[id] }

// HasNamesakes reports whether two nodes have one name.
func (t *Tree) HasNamesakes() bool { return len(t.byName) < len(t.Nodes) }

// Draft makes the node that a placement describes, without adding it to the tree.
func (t *Tree) Draft(place events.Placement) *Node {
	n := &Node{Name: place.Node, ID: place.ID, Template: place.Template, Origin: place.Origin, Hooked: place.Hooked}
	parent := t.byName[place.Parent]
	switch {
	case parent == nil:
		return n
	case place.Hook != "":
		n.Owner, n.Hook, n.Boundary = parent, place.Hook, parent.Boundary
		return n
	}
	n.Parent, n.Boundary, n.Position = parent, parent.Boundary, len(parent.Children)
	if parent.isBoundary() {
		n.Boundary = parent
	}
	if place.Item != nil {
		n.Item = *place.Item
	}
	if n.IsAttempt() {
		n.Step, n.Item = parent.Step, parent.Item
	} else if place.Step != "" && n.Boundary != nil {
		n.Step = n.Boundary.StepNamed(place.Step)
	}
	return n
}

func (t *Tree) add(place events.Placement, nodeType events.NodeType, at time.Time) (*Node, error) {
	n := t.Draft(place)
	n.Type, n.Phase, n.StartedAt = nodeType, events.Running, at
	switch {
	case place.Parent != "" && n.Parent == nil && n.Owner == nil:
		return nil, noSuchNode(place.Parent)
	case place.Step != "" && n.Step == nil:
		return nil, fmt.Errorf("there is no step %q", place.Step)
	case place.Item != nil && (!n.IsRun() || *place.Item < 0 || n.Item >= len(n.Step.runs)):
		return nil, fmt.Errorf("there is no item %d", *place.Item)
	}
	t.register(n)
	if n.Parent != nil {
		n.Parent.Children = append(n.Parent.Children, n)
	}
	if n.Owner != nil {
		n.Owner.Hooks = append(n.Owner.Hooks, n)
	}
	if place.Item != nil {
		n.Step.runs[n.Item] = n
		t.itemsAhead--
	} else if n.Step != nil && !n.IsAttempt() {
		n.Step.Node = n
	}
	return n, nil
}

func (t *Tree) register(n *Node) {
	n.Serial = t.made
	t.made++
	t.Nodes = append(t.Nodes, n)
	t.byName[n.Name], t.ids[n.ID] = n, true
}

func noSuchNode(name string) error { return fmt.Errorf("there is no node %q", name) }

func (t *Tree) find(names []string) ([]*Node, error) {
	var nodes []*Node
	for _, name := range names {
		if t.byName[name] == nil {
			return nil, noSuchNode(name)
		}
		nodes = append(nodes, t.byName[name])
	}
	return nodes, nil
}

// planOf gives nil for a node that has no plan.
func (t *Tree) planOf(e events.NodeStarted, version int) (*Plan, error) {
	switch {
	case e.Plan == nil && e.PlanAt != 0 && t.plans[e.PlanAt] == nil:
		return nil, errors.New("it refers to a plan that was not recorded")
	case e.Plan == nil:
		return t.plans[e.PlanAt], nil
	case t.planned[e.Plan] != nil:
		return t.planned[e.Plan], nil
	}
	plan, err := newPlan(e.Plan, version)
	if err != nil {
		return nil, err
	}
	t.plans[version], t.planned[e.Plan] = plan, plan
	return plan, nil
}

func (t *Tree) start(e events.NodeStarted, version int, at time.Time) error {
	plan, err := t.planOf(e, version)
	if err != nil {
		return err
	}
	n, err := t.add(e.Placement, e.Type, at)
	if err != nil {
		return err
	}
	n.DisplayName, n.Inputs, n.InputArtifacts = e.DisplayName, e.Inputs, e.Artifacts
	n.Plan, n.Anchored, n.Approval = plan, e.Anchored, e.Approval
	n.addSteps()
	switch e.Type {
	case events.NodePod, events.NodeHTTP, events.NodePlugin:
		n.PlannedPod = &Pod{Name: e.Pod, node: n}
		t.setProgress(n, events.Progress{Total: 1})
	case events.NodeSuspend, events.NodeContainer:
		t.setProgress(n, events.Progress{Total: 1})
	}
	if e.Held || e.Type == events.NodeContainer {
		n.Held, n.Phase = e.Held, events.Pending
	} else {
		t.admit(n)
	}
	return n.aim(e.Targets)
}

func (t *Tree) admit(n *Node) {
	n.Held, n.Phase = false, events.Running
	if n.PlannedPod != nil {
		t.givePod(n, n.PlannedPod)
		n.Phase, n.PlannedPod = events.Pending, nil
	}
}

func (t *Tree) givePod(n *Node, p *Pod) { n.Pod, t.pods[p.Name] = p, p }

func (t *Tree) setProgress(n *Node, progress events.Progress) {
	t.Progress.Done += progress.Done - n.Progress.Done
	t.Progress.Total += progress.Total - n.Progress.Total
	n.Progress = progress
}

// ArgoPodName is what Argo's clients take the name of a node's pod to be: the workflow's name for the root, and
// otherwise the ID with the template's name in it.
func (w *Workflow) ArgoPodName(n *Node) string {
	if n.ID == w.Stream.Name || n.Template == "" {
		return n.ID
	}
	return w.Stream.Name + "-" + strings.ToLower(n.Template) + strings.TrimPrefix(n.ID, w.Stream.Name)
}
