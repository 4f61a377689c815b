package workflow

import (
	"encoding/json"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// listedParameter is a member of {{inputs.parameters}} or {{workflow.parameters}}, with its fields in Argo's order.
type listedParameter struct {
	Name        string   `json:"name"`
	Default     *string  `json:"default,omitempty"`
	Value       string   `json:"value"`
	Enum        []string `json:"enum,omitempty"`
	Description string   `json:"description,omitempty"`
}

func parametersJSON(parameters []events.Parameter, declared []spec.Parameter) expression.Text {
	declarations := make(map[string]spec.Parameter, len(declared))
	for _, declaration := range declared {
		declarations[declaration.Name] = declaration
	}
	texts, list := make([]expression.Text, len(parameters)), make([]listedParameter, len(parameters))
	for i, parameter := range parameters {
		declaration := declarations[parameter.Name]
		if declaration.Default != nil && expression.HasTags(*declaration.Default) {
			declaration.Default = nil // Its tags would reach the step unresolved.
		}
		texts[i] = textOf(parameter)
		list[i] = listedParameter{
			Name: parameter.Name, Default: declaration.Default, Value: parameter.Value,
			Enum: declaration.Enum, Description: declaration.Description,
		}
	}
	return expression.Marked(string(must(json.Marshal(list))), expression.DistinctTags(texts...))
}
