package workflow

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

var errNotSupplied = errors.New("was not supplied")

func byName(parameters []events.Parameter) map[string]string {
	values := make(map[string]string, len(parameters))
	for _, parameter := range parameters {
		values[parameter.Name] = parameter.Value
	}
	return values
}

// arguments are what a template is called with.
type arguments struct {
	parameters map[string]string
	artifacts  map[string]events.Artifact
}

func (d *decision) resolveArguments(declared spec.Parameters, callee *spec.Routine, scope *expression.Scope, by asker) (given arguments, err error) {
	if given.parameters, err = d.resolveParameters(declared, callee, scope, by); err == nil {
		given.artifacts, err = d.resolveArtifacts(declared.Artifacts, callee, scope, by.owner)
	}
	return given, err
}

// workflowArguments are the entrypoint's, and those of an exit handler that has none of its own.
func (d *decision) workflowArguments(callee *spec.Routine, waiter *Node) (arguments, error) {
	artifacts, err := d.resolveArtifacts(d.Program.Spec.Arguments.Artifacts, callee, d.workflowScope(d.StartedAt), waiter)
	return arguments{byName(d.Parameters), artifacts}, err
}

// resolveParameters leaves out an argument that is nothing but an absent output, if the input has a
// value of its own to fall back on.
func (d *decision) resolveParameters(declared spec.Parameters, callee *spec.Routine, scope *expression.Scope, by asker) (map[string]string, error) {
	arguments := make(map[string]string, len(declared.Parameters))
	for _, argument := range declared.Parameters {
		value, err := d.argumentValue(&argument, scope, by)
		if errors.Is(err, expression.ErrAbsent) && argument.Value != nil {
			_, isSole := expression.SoleVariable(*argument.Value)
			if input := callee.Inputs.Find(argument.Name); isSole && (input == nil || hasOwnValue(input)) {
				continue
			}
		}
		if err == nil {
			err = argument.CheckEnum(value)
		}
		if err != nil {
			return nil, fmt.Errorf("arguments.parameters.%s: %w", argument.Name, err)
		}
		arguments[argument.Name] = value
	}
	return arguments, nil
}

func hasOwnValue(input *spec.Parameter) bool {
	return input.Value != nil || input.Default != nil || input.ValueFrom != nil
}

func (d *decision) argumentValue(argument *spec.Parameter, scope *expression.Scope, by asker) (string, error) {
	switch {
	case argument.Value != nil:
		return scope.Render(*argument.Value, expression.Arguments)
	case argument.ValueFrom != nil && argument.ConfigMapKeyRef() == nil:
		return computedValue(argument.ValueFrom, scope)
	}
	return d.declaredValue(argument, scope, by)
}

// declaredValue is what a parameter says of itself: its ConfigMap, else its value, else its default.
func (d *decision) declaredValue(parameter *spec.Parameter, scope *expression.Scope, by asker) (string, error) {
	if parameter.ConfigMapKeyRef() != nil {
		return d.readConfigMap(parameter.ValueFrom, scope, by)
	}
	value := cmp.Or(parameter.Value, parameter.Default)
	if value == nil {
		return "", errNotSupplied
	}
	return scope.Render(*value, expression.Lenient)
}

// bindInputs gives a drafted node its inputs. An input's own value may read the arguments, and the inputs before it.
func (d *decision) bindInputs(n *Node, arguments map[string]string) error {
	declared := n.routine.Inputs.Parameters
	if len(declared) == 0 {
		return nil
	}
	bound := expression.Variables{}
	for name, value := range arguments {
		bound["inputs.parameters."+name] = expression.Constant(value)
	}
	scope := d.nodeScope(n, d.now, "inputs")
	scope.Sources = append([]expression.Source{bound.Source}, scope.Sources...)
	by := n.asker()
	inputs := make([]events.Parameter, len(declared))
	for i, input := range declared {
		value, passed := arguments[input.Name]
		if !passed {
			var err error
			if value, err = d.declaredValue(&input, scope, by); errors.Is(err, errNotSupplied) {
				return fmt.Errorf("inputs.parameters.%s %w", input.Name, err)
			} else if err != nil {
				return fmt.Errorf("inputs.parameters.%s: %w", input.Name, err)
			}
			bound["inputs.parameters."+input.Name] = expression.Constant(value)
		}
		inputs[i] = events.Parameter{Name: input.Name, Value: value}
	}
	n.Inputs = inputs
	return nil
}

// perAttemptInputs are those whose own value has tags, which may read `retries` or the pod's name.
func perAttemptInputs(routine *spec.Routine, given arguments) (names []string) {
	for _, input := range routine.Inputs.Parameters {
		own := cmp.Or(input.Value, input.Default)
		if _, passed := given.parameters[input.Name]; !passed && input.ValueFrom == nil && own != nil && expression.HasTags(*own) {
			names = append(names, input.Name)
		}
	}
	for _, input := range routine.Inputs.Artifacts {
		if given.artifacts[input.Name].IsZero() {
			names = append(names, perAttemptArtifact+input.Name)
		}
	}
	return names
}

// perAttemptArtifact keeps an artifact's name apart from a parameter's.
const perAttemptArtifact = "artifacts."

// computedValue works out valueFrom.parameter or valueFrom.expression. The default steps in for any failure.
func computedValue(from *spec.ValueFrom, scope *expression.Scope) (string, error) {
	value, err := scope.Render(from.Parameter, expression.Strict)
	if from.Expression != "" {
		value, err = evaluateToText(from.Expression, scope)
	}
	if err != nil && from.Default != nil {
		return scope.Render(*from.Default, expression.Lenient)
	}
	return value, err
}

func evaluateToText(source string, scope *expression.Scope) (string, error) {
	source, err := scope.Render(source, expression.Arguments)
	if err != nil {
		return "", err
	}
	value, err := scope.Evaluate(source)
	if err == nil && value == nil {
		err = expression.ErrAbsent
	}
	if err != nil {
		return "", fmt.Errorf("expression %q: %w", expression.Abbreviate(source), err)
	}
	return fmt.Sprint(value), nil
}
