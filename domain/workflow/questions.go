package workflow

import (
	"cmp"

	"github.com/wakeline/wakeline/domain/spec"
)

func (ou *outputRules) questions(node string) (questions []spec.Parameter) {
	n := ou.run.Node(node)
	if n == nil || n.suspension == nil || n.Finished() {
		return nil
	}
	unanswered, _ := ou.ofSuspend(n, nil)
	defaults, supplied := byName(unanswered.Parameters), byName(n.Outputs.Parameters)
	for _, output := range n.routine.Outputs.Parameters.Parameters {
		if _, answered := supplied[output.Name]; answered || output.ValueFrom == nil || output.ValueFrom.Supplied == nil {
			continue
		}
		input := cmp.Or(n.routine.Inputs.Find(output.Name), &output)
		question := spec.Parameter{
			Name: output.Name, Description: cmp.Or(output.Description, input.Description), Enum: output.Enum,
		}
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
