package spec

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/events"
)

// checkHooks checks the hooks of the place at, which also sees the step that they belong to.
func (v *validator) checkHooks(handlers Handlers, owner *field.Path, at visibility) {
	at.inHook = true
	if _, declared := handlers.Hooks[ExitHook]; declared && handlers.OnExit != "" {
		v.warnings.addIdle(owner.Child("hooks").Key(ExitHook), "onExit outranks it")
	}
	names := nameSet{pattern: parameterName}
	for _, name := range handlers.HookNames() {
		hook, path := handlers.Hook(name), owner.Child("hooks").Key(name)
		if name == ExitHook && handlers.OnExit != "" {
			path = owner.Child("onExit")
		}
		names.add(&v.faults, path, name)
		if hook.Expression == "" && name != ExitHook {
			v.faults.add(path.Child("expression"), "is required")
		}
		v.failures().addExpression(path.Child("expression"), hook.Expression)
		checkTags(v, hook.Expression, path.Child("expression"), &at)
		v.within(hook.reachOfCallee(v.reach), func() { v.checkHook(name, hook, path, &at) })
	}
}

func (v *validator) checkHook(name string, hook Hook, path *field.Path, at *visibility) {
	checkTags(v, hook.Target, path, at)
	if hook.TemplateRef != nil {
		warnOfIdle(&v.warnings, &hook, path, "templateRef outranks it", "template")
	} else if hook.Template == "" {
		v.failures().add(path, "needs either template or templateRef")
		return
	}
	callee := v.checkTarget(v.failures(), at.routine.Origin, hook.Target, path)
	v.checkArguments(hook.Arguments, path.Child("arguments"), at)
	v.checkArgumentTags(hook.Arguments, callee, path.Child("arguments"), at)
	switch {
	case callee == nil:
	case !hook.takesWorkflowArguments(name):
		v.failures().addFaults(v.unsupplied(callee, hook.Arguments, path.Child("arguments")))
	case v.reach == surelyReached:
		v.awaitSubmitter(v.unsupplied(callee, v.program.Spec.Arguments, path))
	case v.purpose != toStore:
		v.failures().addFaults(v.unsupplied(callee, v.program.Spec.Arguments, path))
	}
}

func (v *validator) checkWorkflowHooks() {
	v.checkHooks(v.program.Spec.Handlers, v.path, visibility{routine: newRoutine(&Template{}, events.Origin{})})
}
