package workflow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// resolveGlobals works out the workflow's parameters, each of which may read the others.
func (bd *binder) resolveGlobals() ([]events.Parameter, error) {
	scope, earlier := bd.scopes.ofWorkflow(bd.journal.now), textsByName(bd.run.Parameters)
	workOut := func(declared *spec.Parameter) (expression.Text, error) {
		argument := *declared
		if argument.Value != nil {
			argument.ValueFrom = nil
		}
		value, err := bd.globalValue(&argument, earlier, scope)
		if err == nil && !value.HasTags() {
			err = argument.CheckEnum(value.String())
		}
		return value, err
	}
	parameters := newParameterSet("workflow.parameters", bd.run.Program.Spec.Arguments.Parameters, workOut)
	scope.Sources = slices.Insert(scope.Sources, 0, expression.Source(parameters.source))
	return parameters.resolveAll()
}

// globalValue is the same after a retry as before it, unless the retry has set it, or may have set one that it reads.
func (bd *binder) globalValue(
	argument *spec.Parameter, earlier map[string]expression.Text, scope *expression.Scope,
) (expression.Text, error) {
	if argument.Value != nil && slices.Contains(bd.run.Literal, argument.Name) {
		return expression.Data(*argument.Value), nil
	}
	before, has := earlier[argument.Name]
	isAsWritten := argument.Value != nil && *argument.Value == before.String()
	if has && !isAsWritten && !bd.followsFromParameters(argument) {
		return before, nil
	}
	return bd.declaredValue(argument, scope, asker{}, leftToReader)
}

func readsParameters(text string) bool {
	return expression.HasTags(text) && strings.Contains(text, "workflow.parameters")
}

func (bd *binder) followsFromParameters(argument *spec.Parameter) bool {
	ref := argument.ConfigMapKeyRef()
	if ref == nil {
		return readsParameters(*cmp.Or(argument.Value, argument.Default, new("")))
	}
	read := bd.lookups.configMaps[events.ConfigMapQuestion{Name: ref.Name, Key: ref.Key}]
	fallback := cmp.Or(argument.ValueFrom.Default, new(""))
	return slices.ContainsFunc([]string{ref.Name, ref.Key, read.Value, *fallback}, readsParameters)
}
