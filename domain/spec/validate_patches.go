package spec

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// checkPatchTags reports the expressions of a patch that can never be evaluated, and a patch without
// tags that can never be applied.
func (v *validator) checkPatchTags(patch string, owner *field.Path) {
	for _, tag := range expression.Tags(patch) {
		if tag.Expression && !tag.Partial {
			if err := expression.Check(tag.Text); err != nil {
				v.failures().add(owner.Child("podSpecPatch"), "%s: %v", tag, err)
			}
		}
	}
	// The names of its fields can be checked whatever its tags give.
	idle, err := tryPatch(anyTag.ReplaceAllString(patch, "1"), &expression.Scope{})
	for _, warning := range idle {
		v.warnings.add(owner.Child("podSpecPatch"), "%s", warning)
	}
	if !expression.HasTags(patch) {
		v.failures().addError(owner.Child("podSpecPatch"), err)
	}
}

var anyTag = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

func tryPatch(patch string, scope *expression.Scope) (warnings, error) {
	_, idle, err := applyPatch(corev1.PodSpec{Containers: []corev1.Container{{Name: MainContainer}}}, patch, scope)
	return idle, err
}

// checkPatches tries a pod's patches as its first attempt will see them, if all that they read is known.
func (v *validator) checkPatches(callee *Routine, arguments Parameters, path *field.Path) {
	if !callee.RunsPod() || v.purpose == toStore || !expression.HasTags(v.program.Spec.PodSpecPatch+callee.PodSpecPatch) {
		return
	}
	known := expression.Variables{}
	for _, parameter := range v.program.Spec.Arguments.Parameters {
		if parameter.Value != nil && !expression.HasTags(*parameter.Value) {
			known["workflow.parameters."+parameter.Name] = expression.Constant(*parameter.Value)
		}
	}
	scope := &expression.Scope{Sources: []expression.Source{known.Source}}
	for _, input := range callee.Inputs.Parameters {
		given := cmp.Or(v.findParameter(arguments, input.Name), &input)
		if value := cmp.Or(given.Value, given.Default); value != nil && given.ValueFrom == nil && allKnown(*value, known) {
			if text, err := scope.Render(*value, expression.Strict); err == nil {
				known["inputs.parameters."+input.Name] = expression.Constant(text)
			}
		}
	}
	if v.program.RetryStrategy(callee) != nil {
		known["retries"] = expression.Constant("0")
	}
	for _, patch := range []string{v.program.Spec.PodSpecPatch, callee.PodSpecPatch} {
		if !expression.HasTags(patch) || !allKnown(patch, known) {
			continue
		}
		idle, err := tryPatch(patch, scope)
		if err != nil {
			v.failures().add(path, "podSpecPatch for template %q: %v", callee.Name, err)
		}
		// checkPatchTags has seen the fields of any other.
		if _, isParameter := expression.SoleVariable(strings.TrimSpace(patch)); isParameter {
			for _, warning := range idle {
				v.warnings.add(path, "podSpecPatch for template %q: %s", callee.Name, warning)
			}
		}
	}
}

func allKnown(text string, known expression.Variables) bool {
	return !slices.ContainsFunc(expression.Tags(text), func(tag expression.Tag) bool {
		if tag.Expression && expression.Check(tag.Text) != nil {
			return true // It is reported by itself.
		}
		return slices.ContainsFunc(tag.Variables(), func(name string) bool { return known[name] == nil })
	})
}
