package spec

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// ExitHook is the name of the hook that runs after its owner has finished.
const ExitHook = events.ExitHook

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

// Hook gives one of those that HookNames lists. As in Argo, onExit outranks hooks.exit.
func (h Handlers) Hook(name string) Hook {
	if name == ExitHook && h.OnExit != "" {
		return Hook{Target: Target{Template: h.OnExit}}
	}
	return h.Hooks[name]
}

// takesWorkflowArguments is true of an exit handler that has none of its own.
func (h Hook) takesWorkflowArguments(name string) bool {
	return name == ExitHook && len(h.Arguments.Parameters)+len(h.Arguments.Artifacts) == 0
}
