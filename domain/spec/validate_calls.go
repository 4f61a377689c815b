package spec

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// MaxCalls bounds the steps or tasks that one template declares.
const MaxCalls = 20_000

func (v *validator) checkCalls(r *Routine, path *field.Path, caller *visibility) {
	if len(r.Calls) > MaxCalls {
		v.faults.add(path, "has more than %d steps or tasks; use a loop, or nest templates", MaxCalls)
		return
	}
	atLeast(&v.faults, path.Child("parallelism"), r.Parallelism, 1)
	names := nameSet{pattern: templateName}
	for _, call := range r.Calls {
		path := r.Path(path, call)
		names.add(&v.faults, path.Child("name"), call.Name)
		v.checkCall(path, &visibility{routine: r, call: call, outer: caller})
	}
	if r.DAG != nil {
		v.checkDAG(r, path)
	}
}

func (v *validator) checkCall(path *field.Path, at *visibility) {
	call := at.call
	v.checkArguments(call.Arguments, path.Child("arguments"), at)
	v.checkLoop(call, path)
	v.faults.addWhen(path.Child("when"), call.When)

	checkTag := func(path *field.Path, tag expression.Tag) { v.checkTag(path, tag, at) }
	own := call.Step
	own.Inline, own.Handlers = nil, Handlers{}
	v.checkHooks(call.Handlers, path, *at)
	expression.EachTag(own, path, checkTag)
	eachItemTag(call.WithItems, path.Child("withItems"), checkTag)

	if countSet(call.Template != "", call.TemplateRef != nil, call.Inline != nil) != 1 {
		v.faults.add(path, "needs exactly one of template, templateRef and inline")
		return
	}
	var callee *Routine
	if call.Inline == nil {
		callee = v.checkTarget(at.routine.Origin, call.Target, path)
	} else if inline, err := v.program.Callee(at.routine, call, call.Target); err != nil {
		v.faults.addError(path.Child("inline"), err)
	} else {
		callee = inline
		v.checkRoutine(inline, path.Child("inline"), at)
	}
	if callee == nil {
		return
	}
	v.checkSupplied(callee, call.Arguments, path.Child("arguments"))
	if call.When == "" {
		v.checkPatches(callee, call.Arguments, path)
	}
}

// checkTarget gives what a target names, unless that is a fault or cannot be known yet.
func (v *validator) checkTarget(from events.Origin, target Target, path *field.Path) *Routine {
	if target.Dynamic() {
		return nil
	}
	callee, err := v.program.Resolve(from, target)
	switch _, onTrust := errors.AsType[*NotLookedUpError](err); {
	case onTrust:
	case err != nil && target.TemplateRef != nil:
		v.faults.addError(path.Child("templateRef"), err)
	case err != nil:
		v.faults.addError(path.Child("template"), err)
	case callee.Origin != events.Origin{}:
		v.pending = append(v.pending, callee)
	}
	return callee
}

func (v *validator) checkLoop(call *Call, path *field.Path) {
	if countSet(len(call.WithItems) > 0, call.WithParam != "", call.WithSequence != nil) > 1 {
		v.faults.add(path, "can have only one of withItems, withParam and withSequence")
	}
	if len(call.WithItems) > MaxLoopItems {
		v.faults.add(path.Child("withItems"), "has more than the %d items that a loop may have", MaxLoopItems)
	}
	if call.WithSequence != nil {
		_, faults := call.WithSequence.Items(path.Child("withSequence"), true)
		v.faults = append(v.faults, faults...)
	}
}

// checkArguments checks the arguments of a call or a hook or, if at is nil, the workflow's.
func (v *validator) checkArguments(arguments Parameters, path *field.Path, at *visibility) {
	v.checkArtifactArguments(arguments, path, at)
	names := nameSet{pattern: parameterName}
	for i, argument := range arguments.Parameters {
		path := path.Child("parameters").Index(i)
		names.add(&v.faults, path.Child("name"), argument.Name)
		switch from := argument.ValueFrom; {
		case from == nil && argument.Value == nil && argument.Default == nil && (at != nil || v.purpose == toRun):
			v.faults.add(path, "%q needs a value", argument.Name)
		case from == nil:
		case from.Event != "":
			v.faults.add(path.Child("valueFrom", "event"), "is only for the arguments of a WorkflowEventBinding")
		case at == nil && (from.ConfigMapKeyRef == nil || sourcesOf(from) != 1):
			v.faults.add(path.Child("valueFrom"), "a workflow's argument can only come from configMapKeyRef")
		case from.ConfigMapKeyRef == nil && from.Parameter+from.Expression == "" || sourcesOf(from) != 1:
			v.faults.add(path.Child("valueFrom"), "needs exactly one of configMapKeyRef, parameter and expression")
		}
		if argument.Enum != nil && len(argument.Enum) == 0 {
			v.faults.add(path.Child("enum"), "must not be empty")
		} else if argument.Value != nil && !expression.HasTags(*argument.Value) {
			v.faults.addError(path.Child("value"), argument.CheckEnum(*argument.Value))
		}
	}
}

// CheckEnum reports a value that the argument's enum leaves out.
func (p *Parameter) CheckEnum(value string) error {
	if len(p.Enum) == 0 || slices.Contains(p.Enum, value) {
		return nil
	}
	return errors.New(`"` + expression.Abbreviate(value) + `" is not one of ` + strings.Join(p.Enum, ", "))
}

func (v *validator) checkSupplied(callee *Routine, arguments Parameters, path *field.Path) {
	if len(v.faults) > maxFaults {
		return
	}
	required := v.requiredInputs(callee)
	for _, input := range required.Parameters {
		if v.findParameter(arguments, input.Name) == nil {
			v.faults.add(path, "inputs.parameters.%s was not supplied to template %q", input.Name, callee.Name)
		}
	}
	for _, input := range required.Artifacts {
		if v.findArtifact(arguments, input.Name) == nil {
			v.faults.add(path, "inputs.artifacts.%s was not supplied to template %q", input.Name, callee.Name)
		}
	}
}

func (v *validator) checkDAG(r *Routine, template *field.Path) {
	path := template.Child("dag")
	if len(r.Calls) == 0 {
		v.faults.add(path.Child("tasks"), "needs at least one task")
	}
	for _, call := range r.Calls {
		v.checkDependencies(r, call, r.Path(template, call))
	}
	if !expression.HasTags(r.DAG.Target) {
		for name := range strings.FieldsSeq(r.DAG.Target) {
			v.findCall(r, name, path.Child("target"))
		}
	}
	v.checkAcyclic(r, path.Child("tasks"))
}

func (v *validator) checkAcyclic(r *Routine, path *field.Path) {
	if cycle := r.findCycle(); cycle != nil {
		v.faults.add(path, "dependency cycle: %s", expression.Abbreviate(strings.Join(cycle, " -> ")))
	}
}

func (v *validator) checkDependencies(r *Routine, call *Call, path *field.Path) {
	if call.Depends != "" && len(call.Dependencies) > 0 {
		v.faults.add(path, "cannot have both depends and dependencies")
		return
	}
	for i, name := range call.Dependencies {
		v.findCall(r, name, path.Child("dependencies").Index(i))
	}
	depends, err := expression.ParseDepends(call.Depends)
	v.faults.addError(path.Child("depends"), err)
	for _, operand := range depends.Operands {
		need := v.findCall(r, operand.Task, path.Child("depends"))
		aboutItems := operand.Result == expression.AnySucceeded || operand.Result == expression.AllFailed
		switch {
		case need == nil:
		case aboutItems && !need.Loops():
			v.faults.add(path.Child("depends"), "%s.%s needs a task that loops", operand.Task, operand.Result)
		case need.ContinueOn != nil:
			v.faults.add(path.Child("depends"), "cannot name %q, which has continueOn; ask for %[1]s.Failed or %[1]s.Errored instead", need.Name)
		}
	}
}

func (v *validator) findCall(r *Routine, name string, path *field.Path) *Call {
	call := r.Call(name)
	if call == nil && len(v.faults) <= maxFaults {
		v.faults.add(path, "there is no %s %q%s", strings.TrimSuffix(r.Family(), "s"), expression.Abbreviate(name),
			suggest(name, slices.Collect(maps.Keys(r.byName))))
	}
	return call
}

// findCycle names the tasks of one cycle, the first of them again at the end, or gives nil.
func (r *Routine) findCycle() []string {
	ordered := make([]bool, len(r.Calls))
	for _, call := range r.inDependencyOrder() {
		ordered[call.Index] = true
	}
	start := slices.Index(ordered, false)
	if start < 0 {
		return nil
	}
	// Every task that could not be ordered needs another such, so following them must come round.
	var trail []string
	for call, seenAt := r.Calls[start], (map[*Call]int{}); ; {
		if at, seen := seenAt[call]; seen {
			return append(trail[at:], call.Name)
		}
		seenAt[call], trail = len(trail), append(trail, call.Name)
		call = call.Needs[slices.IndexFunc(call.Needs, func(need *Call) bool { return !ordered[need.Index] })]
	}
}
