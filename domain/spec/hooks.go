package spec

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// ExitHook is the name of the hook that runs after its owner has finished.
const ExitHook = "exit"

// Handlers are the hooks of a workflow, a step or a task.
type Handlers struct {
	Hooks map[string]Hook `json:"hooks,omitempty"`
	// OnExit is short for an exit hook that has only a template.
	OnExit string `json:"onExit,omitempty"`
}

// Hook calls a template once, when its expression is first true.
type Hook struct {
	Target
	Arguments  Parameters `json:"arguments,omitzero"`
	Expression string     `json:"expression,omitempty"`
}

// ReadsItem reports whether the hook reads a loop's item.
func (h Hook) ReadsItem() bool {
	names := expression.VariablesOf(h.Expression)
	expression.EachTag(h, nil, func(_ *field.Path, tag expression.Tag) { names = append(names, tag.Variables()...) })
	return slices.ContainsFunc(names, func(name string) bool { return expression.Covers("item", name) })
}

// HookNames are in name order, but for the exit hook, which is last.
func (h Handlers) HookNames() []string {
	if len(h.Hooks) == 0 && h.OnExit == "" {
		return nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(h.Hooks)), func(name string) bool { return name == ExitHook })
	if _, declared := h.Hooks[ExitHook]; declared || h.OnExit != "" {
		names = append(names, ExitHook)
	}
	return names
}

// Hook gives one of those that HookNames lists.
func (h Handlers) Hook(name string) Hook {
	if hook, declared := h.Hooks[name]; declared {
		return hook
	}
	return Hook{Target: Target{Template: h.OnExit}}
}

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
