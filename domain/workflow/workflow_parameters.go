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
func (d *decision) resolveGlobals() ([]events.Parameter, error) {
	scope, earlier := d.workflowScope(d.now), textsByName(d.Parameters)
	workOut := func(declared *spec.Parameter) (expression.Text, error) {
		argument := *declared
		if argument.Value != nil {
			argument.ValueFrom = nil
		}
		value, err := d.globalValue(&argument, earlier, scope)
		if err == nil && !value.HasTags() {
			err = argument.CheckEnum(value.String())
		}
		return value, err
	}
	parameters := newParameterSet("workflow.parameters", d.Program.Spec.Arguments.Parameters, workOut)
	scope.Sources = slices.Insert(scope.Sources, 0, expression.Source(parameters.source))
	return parameters.resolveAll()
}

// globalValue is the same after a retry as before it, unless the retry has set it, or may have set one that it reads.
func (d *decision) globalValue(
	argument *spec.Parameter, earlier map[string]expression.Text, scope *expression.Scope,
) (expression.Text, error) {
	if argument.Value != nil && slices.Contains(d.Literal, argument.Name) {
		return expression.Data(*argument.Value), nil
	}
	before, has := earlier[argument.Name]
	isAsWritten := argument.Value != nil && *argument.Value == before.String()
	if has && !isAsWritten && !d.followsFromParameters(argument) {
		return before, nil
	}
	return d.declaredValue(argument, scope, asker{}, leftToReader)
}

func readsParameters(text string) bool {
	return expression.HasTags(text) && strings.Contains(text, "workflow.parameters")
}

func (s *State) followsFromParameters(argument *spec.Parameter) bool {
	ref := argument.ConfigMapKeyRef()
	if ref == nil {
		return readsParameters(*cmp.Or(argument.Value, argument.Default, new("")))
	}
	read := s.lookups.configMaps[events.ConfigMapQuestion{Name: ref.Name, Key: ref.Key}]
	fallback := cmp.Or(argument.ValueFrom.Default, new(""))
	return slices.ContainsFunc([]string{ref.Name, ref.Key, read.Value, *fallback}, readsParameters)
}

// argumentScope has the workflow's parameters as they are written, for what is read before they are fixed.
func (s *State) argumentScope() *expression.Scope {
	written := expression.Variables{}
	for _, argument := range s.Program.Spec.Arguments.Parameters {
		value := cmp.Or(argument.Value, argument.Default)
		if value == nil || !s.StartedAt.IsZero() {
			continue
		}
		text := expression.Written(*value)
		if slices.Contains(s.Literal, argument.Name) {
			text = expression.Data(*value)
		}
		written["workflow.parameters."+argument.Name] = expression.Constant(text)
	}
	return s.workflowScope(s.CreatedAt, written.Source)
}
