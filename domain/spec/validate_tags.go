package spec

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// visibility is a place in a spec, which decides the variables that exist there.
type visibility struct {
	routine *Routine
	// call is nil in the template's own fields.
	call *Call
	// inHook is set in a call's hooks, which see the call itself.
	inHook bool
	// outer is the call that an inline template is written in.
	outer *visibility
}

// unresolvedLater ends the warning for a tag in a field that Argo does not check.
const unresolvedLater = "it stays as text, or fails what needs it"

// checkTags checks each tag in a value.
func checkTags[T any](v *validator, value T, path *field.Path, at *visibility) {
	expression.EachTag(value, path, func(path *field.Path, tag expression.Tag) { v.checkTag(path, tag, at) })
}

// unresolvedTags is checkTags for a caller that decides what comes of the faults.
func unresolvedTags[T any](v *validator, value T, path *field.Path, at *visibility) (faults Faults) {
	expression.EachTag(value, path, func(path *field.Path, tag expression.Tag) {
		faults.addError(path, v.resolveTag(tag, at))
	})
	return faults
}

func (v *validator) checkTag(path *field.Path, tag expression.Tag, at *visibility) {
	if len(v.faults) > maxFaults {
		return
	}
	switch err := v.resolveTag(tag, at); {
	case err == nil:
	case tag.Text == "item":
		v.warnings.add(path, "%v (it stays as text)", err)
	case at.isOutOfSight(tag.Text):
		v.failures().addError(path, err)
	default:
		v.faults.addError(path, err)
	}
}

// isOutOfSight reports whether a name is of an item, or of a call of this template that need not have run. Argo's
// validation lets those pass.
func (at *visibility) isOutOfSight(name string) bool {
	root, rest, _ := strings.Cut(name, ".")
	if at.call == nil || root != at.routine.Family() {
		return at.call != nil && root == "item"
	}
	callName, _, _ := strings.Cut(rest, ".")
	other := at.routine.Call(callName)
	return other != nil && !at.sees(other)
}

func (at *visibility) sees(other *Call) bool {
	return at.routine.Sees(at.call, other) || at.inHook && other == at.call
}

// resolveTag reports a simple tag that looks like one of Wakeline's variables and is not. Any other may
// be meant for the step's own program.
func (v *validator) resolveTag(tag expression.Tag, at *visibility) error {
	if tag.Expression || tag.Partial {
		return nil
	}
	why := v.unresolvable(tag.Text, at)
	for outer := at.outer; outer != nil && why != ""; outer = outer.outer {
		if v.unresolvable(tag.Text, outer) == "" {
			return nil
		}
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("failed to resolve {{%s}}: %s", expression.Abbreviate(tag.Text), why)
}

// isReportFull says that a further fault may not be shown, and so is not worth a search for what was meant.
func (v *validator) isReportFull() bool {
	return len(v.faults)+len(v.conditional)+len(v.warnings) > maxFaults
}

// unresolvable says why a name cannot be resolved, or nothing.
func (v *validator) unresolvable(name string, at *visibility) string {
	root, rest, dotted := strings.Cut(name, ".")
	switch {
	case root == "item" && (dotted || at.call != nil) && (at.call == nil || !at.call.Loops()):
		return "only a step or task that loops has an item"
	case !dotted:
	case root == "workflow":
		return v.unresolvableGlobal(rest)
	case (root == "inputs" || root == "outputs") && strings.HasPrefix(rest, "artifacts."):
		return v.unresolvableOwnArtifact(root, strings.TrimPrefix(rest, "artifacts."), at.routine)
	case root == "inputs":
		return v.unresolvableParameter(rest, at.routine.Inputs, "the template has no such input")
	case root == "pod" && (rest != "name" || !at.routine.RunsPod()):
		return "only pod.name exists, in a template that runs a pod"
	case (root == "steps" || root == "tasks") && rest != "name":
		return v.unresolvableCall(root, rest, at)
	}
	return ""
}

func (v *validator) unresolvableParameter(name string, declared Parameters, why string) string {
	parameter, isParameter := strings.CutPrefix(name, "parameters.")
	if name == "parameters" || (isParameter && v.findParameter(declared, parameter) != nil) {
		return ""
	}
	if v.isReportFull() {
		return why
	}
	var names []string
	for _, candidate := range declared.Parameters {
		names = append(names, candidate.Name)
	}
	return why + suggest(parameter, names)
}

// unresolvableOwnArtifact takes what follows inputs.artifacts. or outputs.artifacts.
func (v *validator) unresolvableOwnArtifact(side, name string, r *Routine) string {
	name, wantsPath := strings.CutSuffix(name, ".path")
	switch {
	case wantsPath && !r.RunsPod():
		return "an artifact has a path only in a template that runs a pod"
	case side == "inputs":
		return v.unresolvableArtifact(name, r.Inputs, "the template has no such input")
	case wantsPath:
		return v.unresolvableArtifact(name, r.Outputs.Parameters, "the template has no such output")
	}
	return ""
}

func (v *validator) unresolvableArtifact(name string, declared Parameters, why string) string {
	if v.findArtifact(declared, name) != nil || slices.ContainsFunc(declared.Artifacts, hasTaggedName) {
		return ""
	}
	if v.isReportFull() {
		return why
	}
	var names []string
	for _, candidate := range declared.Artifacts {
		names = append(names, candidate.Name)
	}
	return why + suggest(name, names)
}

var workflowVariables = func() (members []string) {
	for _, name := range variablesUnder("workflow.") {
		member, _, _ := strings.Cut(name, ".")
		members = append(members, member)
	}
	return slices.Compact(members)
}()

func (v *validator) unresolvableGlobal(name string) string {
	first, _, _ := strings.Cut(name, ".")
	switch {
	case !slices.Contains(workflowVariables, first):
		return "a workflow has no such variable" + suggest(first, workflowVariables)
	case first == "parameters" && name != "parameters.json" && v.purpose != toStore:
		return v.unresolvableParameter(name, v.program.Spec.Arguments, "spec.arguments has no such parameter")
	}
	return ""
}

var callVariables = slices.DeleteFunc(variablesUnder("steps.STEP."), func(name string) bool { return strings.HasSuffix(name, ".NAME") })

func (v *validator) unresolvableCall(family, name string, at *visibility) string {
	r := at.routine
	callName, member, _ := strings.Cut(name, ".")
	other := r.Call(callName)
	sees := other != nil && at.sees(other)
	switch {
	case r.RunsPod() || r.Suspend != nil || family != r.Family():
		return fmt.Sprintf("this template has no %s; pass the value as an argument", family)
	case other == nil:
		return fmt.Sprintf("there is no %s %q", strings.TrimSuffix(family, "s"), callName)
	case !sees && r.DAG != nil:
		return fmt.Sprintf("task %q does not depend on %q", at.call.Name, callName)
	case !sees:
		return fmt.Sprintf("step %q is not in an earlier group", callName)
	case slices.Contains(callVariables, member):
		return ""
	case !strings.HasPrefix(member, "outputs.parameters.") && !strings.HasPrefix(member, "outputs.artifacts."):
		return "there is no such variable" + suggest(member, callVariables)
	}
	callee, err := v.program.Callee(r, other, other.Target)
	if err != nil {
		return "" // It is named by a tag, taken on trust, or reported at its own step.
	}
	why := fmt.Sprintf("template %q has no such output", callee.Name)
	artifact, isArtifact := strings.CutPrefix(member, "outputs.artifacts.")
	switch {
	case !isArtifact:
		return v.unresolvableParameter(strings.TrimPrefix(member, "outputs."), callee.Outputs.Parameters, why)
	case callee.RunsPod() && strings.HasSuffix(artifact, "-logs"):
		return "" // The repository may archive logs.
	}
	return v.unresolvableArtifact(artifact, callee.Outputs.Parameters, why)
}
