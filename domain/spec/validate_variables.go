package spec

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// checkPodVariables warns of the tags that validation lets pass, and that would reach a pod as text.
func (v *validator) checkPodVariables(at *visibility, path *field.Path) {
	// The workflow that uses a stored template may have a strategy for it, and an inline one sees the attempts around it.
	mayBeRetried := v.purpose == toStore || at.outer != nil || v.program.RetryStrategy(at.routine) != nil
	expression.EachTag(podFields(at.routine), path, func(path *field.Path, tag expression.Tag) {
		switch {
		case tag.Partial:
		case tag.Expression:
			if err := v.checkExpressionTag(tag.Text, at); err != nil {
				v.warnings.add(path, "%s stays as text: %v", expression.Abbreviate(tag.String()), err)
			}
		case !mayBeRetried && tag.Text != "pod.name" && expression.IsPerAttempt(tag.Text):
			v.warnings.add(path, "%s stays as text: the template has no retryStrategy", expression.Abbreviate(tag.String()))
		}
	})
}

// checkExpressionTag says why an expression can never be resolved.
func (v *validator) checkExpressionTag(source string, at *visibility) error {
	if err := expression.Check(source); err != nil {
		return err
	}
	if strings.Contains(source, "?") {
		return nil // It may allow for a variable that is missing.
	}
	for _, name := range expression.VariablesOf(source) {
		if err := v.resolveTag(expression.Tag{Text: name}, at); err != nil {
			return err
		}
	}
	return nil
}

// checkParameterCycles only warns, since a submitter may replace any of the values.
func (v *validator) checkParameterCycles(arguments Parameters, path *field.Path) {
	reads := map[string][]string{}
	for _, argument := range arguments.Parameters {
		for _, tag := range expression.Tags(*cmp.Or(argument.Value, argument.Default, new(""))) {
			for _, variable := range tag.Variables() {
				if name, isParameter := strings.CutPrefix(variable, "workflow.parameters."); isParameter {
					reads[argument.Name] = append(reads[argument.Name], name)
				}
			}
		}
	}
	visited := map[string]bool{}
	var visit func(chain []string, name string)
	visit = func(chain []string, name string) {
		if at := slices.Index(chain, name); at >= 0 {
			v.warnings.add(path.Child("parameters").Key(name), "%v (a run ends in Error)", CycleError(chain[at:]))
			return
		}
		if visited[name] || len(chain) == MaxParameterChain {
			return
		}
		visited[name] = true
		for _, read := range reads[name] {
			visit(append(chain, name), read)
		}
	}
	for _, argument := range arguments.Parameters {
		visit(nil, argument.Name)
	}
}

// MaxParameterChain bounds the parameters that wait for each other at once, and with them the stack.
const MaxParameterChain = 1000

// CycleError names parameters of which each reads the next, and the last the first.
type CycleError []string

func (e CycleError) Error() string {
	return "the parameters read each other in a cycle: " + expression.Abbreviate(strings.Join(e, " -> ")+" -> "+e[0])
}
