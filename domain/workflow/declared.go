package workflow

import (
	"cmp"

	"github.com/wakeline/wakeline/domain/spec"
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
