package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/events"
)

// Plan is the shape of a template, which all the nodes that run it share.
type Plan struct {
	*events.Plan
	// Version is that of the event that holds it.
	Version int
	// Dependents has for each step the places of those that need it.
	Dependents [][]int

	places map[string]int
}

func newPlan(recorded *events.Plan, version int) (*Plan, error) {
	steps := len(recorded.Steps)
	p := &Plan{Plan: recorded, Version: version, Dependents: make([][]int, steps), places: make(map[string]int, steps)}
	if !allBelow(steps, recorded.Targets) {
		return nil, errors.New("its plan has a target that is no task")
	}
	for place, step := range recorded.Steps {
		if !allBelow(steps, step.Needs) {
			return nil, fmt.Errorf("the task %q needs one that is not in the plan", step.Name)
		}
		p.places[step.Name] = place
		for _, need := range step.Needs {
			p.Dependents[need] = append(p.Dependents[need], place)
		}
	}
	for _, member := range recorded.Members {
		if !allBelow(len(recorded.Members), member.Needs) {
			return nil, fmt.Errorf("the container %q needs one that is not in the plan", member.Name)
		}
	}
	return p, nil
}

func allBelow(limit int, places []int) bool {
	return !slices.ContainsFunc(places, func(place int) bool { return place < 0 || place >= limit })
}

// Step is a step or a task of a Steps or DAG node, whether or not it has started.
type Step struct {
	*events.PlannedStep
	// Index is its place in the plan.
	Index int
	// Wanted is false for a task that no target needs.
	Wanted bool
	// Node is nil until it starts. A loop in steps never has one, and a loop in a DAG has its TaskGroup.
	Node *Node
	// Items are what a loop was expanded to, and ItemTags the author's tags that they still hold.
	Items    []json.RawMessage
	ItemTags []string

	// runs has a place for each item.
	runs []*Node
}

// Runs are the nodes of the items that have started, in the order of the items.
func (s *Step) Runs() []*Node {
	return slices.DeleteFunc(slices.Clone(s.runs), func(run *Node) bool { return run == nil })
}

func (s *Step) expand(items []json.RawMessage, tags []string) {
	s.Items, s.ItemTags, s.runs = items, tags, make([]*Node, len(items))
}

// StepNamed finds one of a node's steps or tasks, or gives nil.
func (n *Node) StepNamed(name string) *Step {
	if len(n.Steps) == 0 {
		return nil
	}
	place, isPlanned := n.Plan.places[name]
	if !isPlanned {
		return nil
	}
	return &n.Steps[place]
}

func (n *Node) addSteps() {
	if n.Plan == nil || !n.isBoundary() {
		return
	}
	n.Steps = make([]Step, len(n.Plan.Steps))
	for i := range n.Steps {
		n.Steps[i] = Step{PlannedStep: &n.Plan.Steps[i], Index: i, Wanted: true}
	}
}

// aim sets a DAG's targets, which without names are its plan's, and works out which tasks lead to them.
func (n *Node) aim(names []string) error {
	if n.Type != events.NodeDAG || n.Plan == nil {
		return nil
	}
	n.targets = nil
	if len(names) == 0 {
		n.targets = n.Plan.Targets
	}
	for _, name := range names {
		target := n.StepNamed(name)
		if target == nil {
			return fmt.Errorf("there is no task %q", name)
		}
		n.targets = append(n.targets, target.Index)
	}
	for i := range n.Steps {
		n.Steps[i].Wanted = false
	}
	for unvisited := slices.Clone(n.targets); len(unvisited) > 0; unvisited = unvisited[1:] {
		if step := &n.Steps[unvisited[0]]; !step.Wanted {
			step.Wanted = true
			unvisited = append(unvisited, step.Needs...)
		}
	}
	return nil
}
