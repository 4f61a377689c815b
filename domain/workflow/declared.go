package workflow

import (
	"cmp"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Declared is a step or a task of a Steps or DAG node, whether or not it has started.
type Declared struct {
	*spec.Call
	// Node is nil until it starts. A loop in steps never has one, and a loop in a DAG has its TaskGroup.
	Node *Node
	// Items counts what a loop was expanded to, and Runs are those that have started.
	Items int
	Runs  []*Node
}

// Declared gives a node's steps, or the tasks that its targets need, in the template's order.
func (n *Node) Declared() (declared []Declared) {
	if n.frame == nil {
		return nil
	}
	for _, c := range n.frame.calls {
		if c.wanted || n.routine.DAG == nil {
			declared = append(declared, Declared{Call: c.Call, Node: c.node, Items: len(c.items), Runs: c.runs})
		}
	}
	return declared
}

// Questions are the outputs that a user has yet to supply to a Suspend node. The Value of each is what it would
// be left to itself.
func (s *State) Questions(n *Node) (questions []spec.Parameter) {
	if n.suspension == nil || n.Finished() {
		return nil
	}
	unanswered, _ := s.suspendOutputs(n, nil)
	defaults, supplied := byName(unanswered.Parameters), byName(n.Outputs.Parameters)
	for _, output := range n.routine.Outputs.Parameters.Parameters {
		if _, answered := supplied[output.Name]; answered || output.ValueFrom == nil || output.ValueFrom.Supplied == nil {
			continue
		}
		input := cmp.Or(n.routine.Inputs.Find(output.Name), &output)
		question := spec.Parameter{Name: output.Name, Description: cmp.Or(output.Description, input.Description), Enum: output.Enum}
		if len(question.Enum) == 0 {
			question.Enum = input.Enum
		}
		if value, has := defaults[output.Name]; has {
			question.Value = &value
		}
		questions = append(questions, question)
	}
	return questions
}

// Step names the step or task that a node runs, which is the same in another run. Item is set inside a loop.
func (n *Node) Step() (name string, item spec.Item) {
	switch {
	case n.imported != nil && n.Parent != nil && n.Type != events.NodeStepGroup:
		return n.DisplayName, nil
	case n.call == nil:
		return "", nil
	case n.isRun() && n.item < len(n.call.items):
		item = n.call.items[n.item]
	}
	return n.call.Name, item
}

// Images gives the images that a pod's template names, by container. A podSpecPatch is not laid over them.
func (s *State) Images(n *Node) map[string]string {
	if n.routine == nil || n.Pod == nil {
		return nil
	}
	images := map[string]string{}
	if main := n.routine.Main(); main != nil {
		images[spec.MainContainer] = main.Image
	}
	for _, member := range cmp.Or(n.routine.ContainerSet, &spec.ContainerSet{}).Containers {
		images[member.Name] = member.Image
	}
	for _, extra := range slices.Concat(n.routine.InitContainers, n.routine.Sidecars) {
		images[extra.Name] = extra.Image
	}
	for name, image := range images {
		if expression.HasTags(image) {
			rendered, _ := s.nodeScope(n, n.StartedAt, "pod").Render(image, expression.Lenient)
			images[name] = cmp.Or(rendered, image)
		}
	}
	return images
}
