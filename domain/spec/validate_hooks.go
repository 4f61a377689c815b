package spec

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// checkHooks checks the hooks of the place at, which also sees the step that they belong to.
func (v *validator) checkHooks(handlers Handlers, owner *field.Path, at visibility) {
	at.inHook = true
	if _, declared := handlers.Hooks[ExitHook]; declared && handlers.OnExit != "" {
		v.faults.add(owner.Child("onExit"), "cannot be used beside hooks.exit")
	}
	names := nameSet{pattern: parameterName}
	for _, name := range handlers.HookNames() {
		hook, path := handlers.Hook(name), owner.Child("hooks").Key(name)
		if _, declared := handlers.Hooks[name]; !declared {
			path = owner.Child("onExit")
		}
		names.add(&v.faults, path, name)
		if hook.Expression == "" && name != ExitHook {
			v.faults.add(path.Child("expression"), "is required")
		}
		v.faults.addExpression(path.Child("expression"), hook.Expression)
		v.checkArguments(hook.Arguments, path.Child("arguments"), &at)
		expression.EachTag(hook, path, func(path *field.Path, tag expression.Tag) { v.checkTag(path, tag, &at) })
		if countSet(hook.Template != "", hook.TemplateRef != nil) != 1 {
			v.faults.add(path, "needs either template or templateRef")
			continue
		}
		callee := v.checkTarget(at.routine.Origin, hook.Target, path)
		if callee != nil && (name != ExitHook || len(hook.Arguments.Parameters)+len(hook.Arguments.Artifacts) > 0) {
			v.checkSupplied(callee, hook.Arguments, path.Child("arguments"))
		} else if callee != nil && v.purpose == toRun {
			v.checkSupplied(callee, v.program.Spec.Arguments, path)
		}
	}
}

func (v *validator) checkWorkflowHooks() {
	v.checkHooks(v.program.Spec.Handlers, v.path, visibility{routine: newRoutine(&Template{}, events.Origin{})})
}
