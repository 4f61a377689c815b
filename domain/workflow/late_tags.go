package workflow

import (
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A tag that cannot be resolved where it is written travels with its value, marked, until it reaches a node that has
// the variable. The marks are recorded, so nothing else in a value is ever taken for a tag.

func textOf(parameter events.Parameter) expression.Text {
	return expression.TextOf(parameter.Value, parameter.Tags)
}

func textsByName(parameters []events.Parameter) map[string]expression.Text {
	texts := make(map[string]expression.Text, len(parameters))
	for _, parameter := range parameters {
		texts[parameter.Name] = textOf(parameter)
	}
	return texts
}

func lacks(scope *expression.Scope, name string) bool {
	_, found := scope.Lookup(name)
	return !found
}

// leftToAttempt names the variables that an attempt or a pod further in may have, and the scope has not.
func leftToAttempt(scope *expression.Scope) func(string) bool {
	return func(name string) bool { return expression.IsPerAttempt(name) && lacks(scope, name) }
}

// leftByNode is leftToAttempt, except at a pod, after which nothing comes. n may be nil.
func leftByNode(n *Node, scope *expression.Scope) func(string) bool {
	if n != nil && n.Pod != nil {
		return nil
	}
	return leftToAttempt(scope)
}

// leftToCallee is leftToAttempt with those of the callee's other inputs that the caller has not.
func leftToCallee(callee *spec.Routine, argument string, scope *expression.Scope) func(string) bool {
	return func(name string) bool {
		input, isInput := strings.CutPrefix(name, "inputs.parameters.")
		if isInput && input != argument && callee.Inputs.Find(input) != nil {
			return lacks(scope, name)
		}
		return leftToAttempt(scope)(name)
	}
}

// leftToReader names the variables that a workflow's parameter takes from the place where it is read.
func leftToReader(name string) bool {
	return isChanging(name) || (expression.IsVariable(name) && !expression.Covers("workflow", name))
}
