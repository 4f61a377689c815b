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
	names, ofCalls := nameSet{pattern: templateName}, r.reachOfCalls(v.reach)
	for _, call := range r.Calls {
		path := r.Path(path, call)
		names.add(&v.faults, path.Child("name"), call.Name)
		v.within(ofCalls, func() { v.checkCall(path, &visibility{routine: r, call: call, outer: caller}) })
	}
	if r.DAG != nil {
		v.checkDAG(r, path)
	}
}

// checkCall checks what decides whether a step runs, and then what it runs.
func (v *validator) checkCall(path *field.Path, at *visibility) {
	call := at.call
	v.checkLoop(call, path)
	v.failures().addWhen(path.Child("when"), call.When)
	checkTags(v, Step{When: call.When, WithParam: call.WithParam, WithSequence: call.WithSequence}, path, at)
	eachItemTag(call.WithItems, path.Child("withItems"), func(path *field.Path, tag expression.Tag) {
		v.checkTag(path, tag, at)
	})
	v.within(call.reachOfCallee(v.reach), func() {
		v.checkHooks(call.Handlers, path, *at)
		checkTags(v, call.Target, path, at)
		callee := v.checkCallee(path, at)
		v.checkArguments(call.Arguments, path.Child("arguments"), at)
		v.checkArgumentTags(call.Arguments, callee, path.Child("arguments"), at)
		if callee != nil {
			v.faults.addFaults(v.unsupplied(callee, call.Arguments, path.Child("arguments")))
			v.checkPatches(callee, call.Arguments, path)
			v.checkWindows(callee, at.routine.Scheduling, path)
		}
	})
}

// checkCallee gives what a call runs, unless that is a fault or cannot be known yet.
func (v *validator) checkCallee(path *field.Path, at *visibility) *Routine {
	call := at.call
	if call.Inline == nil {
		if countSet(call.Template != "", call.TemplateRef != nil) != 1 {
			v.faults.add(path, "needs exactly one of template, templateRef and inline")
			return nil
		}
		return v.checkTarget(&v.faults, at.routine.Origin, call.Target, path)
	}
	warnOfIdle(&v.warnings, &call.Target, path, "inline outranks it", "template", "templateRef")
	inline, err := v.program.Callee(at.routine, call, call.Target)
	if err != nil {
		v.faults.addError(path.Child("inline"), err)
		return nil
	}
	v.checkRoutine(inline, path.Child("inline"), at)
	return inline
}

// checkArgumentTags only warns of those of an artifact that the callee does not take, since nothing reads them.
func (v *validator) checkArgumentTags(arguments Parameters, callee *Routine, path *field.Path, at *visibility) {
	checkTags(v, arguments.Parameters, path.Child("parameters"), at)
	for i, argument := range arguments.Artifacts {
		path := path.Child("artifacts").Index(i)
		if callee != nil && v.findArtifact(callee.Inputs, argument.Name) == nil {
			v.warnings.addAll(unresolvedTags(v, argument, path, at), "the template takes no such artifact")
		} else {
			checkTags(v, argument, path, at)
		}
	}
}

// checkTarget gives what a target names, unless that is a fault or cannot be known yet.
func (v *validator) checkTarget(faults *Faults, from events.Origin, target Target, path *field.Path) *Routine {
	if target.Dynamic() {
		return nil
	}
	callee, err := v.program.Resolve(from, target)
	switch _, onTrust := errors.AsType[*NotLookedUpError](err); {
	case onTrust:
	case err != nil && target.TemplateRef != nil:
		faults.addError(path.Child("templateRef"), err)
	case err != nil:
		faults.addError(path.Child("template"), err)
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
		v.failures().addFaults(faults)
	}
}

// checkArguments checks the arguments of a call or a hook or, if at is nil, the workflow's.
func (v *validator) checkArguments(arguments Parameters, path *field.Path, at *visibility) {
	v.checkArtifactArguments(arguments, path, at)
	names := nameSet{pattern: parameterName}
	for i, argument := range arguments.Parameters {
		path := path.Child("parameters").Index(i)
		names.add(&v.faults, path.Child("name"), argument.Name)
		v.checkArgumentSource(&argument, path, at == nil)
		if argument.Enum != nil && len(argument.Enum) == 0 {
			v.faults.add(path.Child("enum"), "must not be empty")
		} else if argument.Value != nil && !expression.HasTags(*argument.Value) {
			v.faults.addError(path.Child("value"), argument.CheckEnum(*argument.Value))
		}
	}
}

func (v *validator) checkArgumentSource(argument *Parameter, path *field.Path, ofWorkflow bool) {
	from := argument.ValueFrom
	switch {
	case from == nil && argument.Value == nil && argument.Default == nil:
		var missing Faults
		missing.add(path, "%q needs a value", argument.Name)
		if ofWorkflow {
			v.awaitSubmitter(missing)
		} else {
			v.faults.addFaults(missing)
		}
	case from == nil:
	case argument.Value != nil:
		v.warnings.addIdle(path.Child("valueFrom"), "value outranks it")
	case from.ConfigMapKeyRef != nil:
		warnOfIdle(&v.warnings, from, path.Child("valueFrom"), "configMapKeyRef outranks it", otherSources...)
	case ofWorkflow:
		var missing Faults
		missing.add(path.Child("valueFrom"), "a workflow's argument can only come from configMapKeyRef")
		v.awaitSubmitter(missing)
	case from.Event != "":
		v.faults.add(path.Child("valueFrom", "event"), "is only for the arguments of a WorkflowEventBinding")
	case from.Parameter+from.Expression == "" || sourcesOf(from) != 1:
		v.faults.add(path.Child("valueFrom"), "needs exactly one of configMapKeyRef, parameter and expression")
	}
}

// otherSources are the fields of valueFrom that give a value, but for configMapKeyRef.
var otherSources = strings.Fields("path parameter expression jqFilter jsonPath supplied event")

// CheckEnum reports a value that the argument's enum leaves out.
func (p *Parameter) CheckEnum(value string) error {
	if len(p.Enum) == 0 || slices.Contains(p.Enum, value) {
		return nil
	}
	return errors.New(`"` + expression.Abbreviate(value) + `" is not one of ` + strings.Join(p.Enum, ", "))
}

// unsupplied names the inputs that the callee needs and the arguments lack.
func (v *validator) unsupplied(callee *Routine, arguments Parameters, path *field.Path) (faults Faults) {
	if len(v.faults) > maxFaults {
		return nil
	}
	required := v.requiredInputs(callee)
	for _, input := range required.Parameters {
		if v.findParameter(arguments, input.Name) == nil {
			faults.add(path, "inputs.parameters.%s was not supplied to template %q", input.Name, callee.Name)
		}
	}
	for _, input := range required.Artifacts {
		if v.findArtifact(arguments, input.Name) == nil {
			faults.add(path, "inputs.artifacts.%s was not supplied to template %q", input.Name, callee.Name)
		}
	}
	return faults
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
			findCall(&v.faults, r, name, path.Child("target"))
		}
	}
	checkAcyclic(&v.faults, r, path.Child("tasks"))
}

func checkAcyclic(faults *Faults, r *Routine, path *field.Path) {
	if cycle := r.findCycle(); cycle != nil {
		faults.add(path, "dependency cycle: %s", expression.Abbreviate(strings.Join(cycle, " -> ")))
	}
}

func (v *validator) checkDependencies(r *Routine, call *Call, path *field.Path) {
	if call.Depends != "" && len(call.Dependencies) > 0 {
		v.faults.add(path, "cannot have both depends and dependencies")
		return
	}
	for i, name := range call.Dependencies {
		findCall(&v.faults, r, name, path.Child("dependencies").Index(i))
	}
	depends, err := expression.ParseDepends(call.Depends)
	v.faults.addError(path.Child("depends"), err)
	for _, operand := range depends.Operands {
		need := findCall(&v.faults, r, operand.Task, path.Child("depends"))
		aboutItems := operand.Result == expression.AnySucceeded || operand.Result == expression.AllFailed
		switch {
		case need == nil:
		case aboutItems && !need.Loops():
			v.faults.add(path.Child("depends"), "%s.%s needs a task that loops", operand.Task, operand.Result)
		case need.ContinueOn != nil:
			v.faults.add(path.Child("depends"),
				"cannot name %q, which has continueOn; ask for %[1]s.Failed or %[1]s.Errored instead", need.Name)
		}
	}
}

func findCall(faults *Faults, r *Routine, name string, path *field.Path) *Call {
	call := r.Call(name)
	if call == nil && len(*faults) <= maxFaults {
		faults.add(path, "there is no %s %q%s", strings.TrimSuffix(r.Family(), "s"), expression.Abbreviate(name),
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
