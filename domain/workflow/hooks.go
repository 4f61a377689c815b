package workflow

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A hook's node hangs beside its owner, not inside it: the owner has its outcome whatever its hooks do.
// What follows the owner waits for HooksFinished. The workflow's own hooks are those of its root.

// hooks starts exit handlers and lifecycle hooks.
type hooks struct {
	run      *facts
	journal  *journal
	schedule *schedule
	control  *control
	scopes   *scopes
	lookups  *lookups
	tree     *tree
	throttle *throttle
	binder   *binder
	runner   *runner

	poll hookPoll
}

func (hk *hooks) handlersOf(n *Node) spec.Handlers {
	switch {
	case n.call != nil && !n.IsAttempt():
		return n.call.Handlers
	case n.Name == hk.run.Stream.Name:
		return hk.run.Program.Spec.Handlers
	}
	return spec.Handlers{}
}

func (hk *hooks) names(n *Node) []string { return hookNames(n, hk.handlersOf(n)) }

// hookNames gives a DAG's loop its task's hooks, and each item the exit hook again, as Argo does. A hook
// that reads the item can only be the items'.
func hookNames(n *Node, handlers spec.Handlers) []string {
	return slices.DeleteFunc(handlers.HookNames(), func(name string) bool {
		if n.Type == events.NodeTaskGroup {
			return handlers.Hook(name).ReadsItem()
		}
		return n.Parent != nil && n.Parent.Type == events.NodeTaskGroup && name != spec.ExitHook &&
			!handlers.Hook(name).ReadsItem()
	})
}

func (n *Node) hook(name string) *Node {
	if at := slices.IndexFunc(n.Hooks, func(hook *Node) bool { return hook.Hook == name }); at >= 0 {
		return n.Hooks[at]
	}
	return nil
}

func (n *Node) hasRunningHook() bool {
	return slices.ContainsFunc(n.Hooks, func(hook *Node) bool { return !hook.Finished() })
}

// advance starts the hooks that have come true, and says when no other will.
func (hk *hooks) advance(n *Node) {
	for _, name := range hk.names(n) {
		// The workflow's exit handler comes after all else.
		tooEarly := name == spec.ExitHook && (!n.Finished() || (n.call == nil && n.hasRunningHook()))
		if tooEarly || n.hook(name) != nil {
			continue
		}
		place := hk.place(n, name)
		if hk.control.cutOff(hk.tree.draft(place)).given() {
			continue
		}
		err := hk.startIfDue(n, hk.handlersOf(n).Hook(name), place)
		switch {
		case isWaiting(err):
			return
		case err != nil:
			hk.runner.reject(place, err)
		}
	}
	if n.Finished() && !n.hasRunningHook() {
		hk.journal.Emit(events.HooksFinished{Node: n.Name})
	}
}

func (hk *hooks) place(owner *Node, name string) events.Placement {
	suffix := ".hooks." + name
	if name == spec.ExitHook {
		suffix = ".onExit"
	}
	place := hk.tree.place(owner.Name+suffix, owner, "")
	place.Hook = name
	return place
}

func (hk *hooks) startIfDue(owner *Node, hook spec.Hook, place events.Placement) error {
	scope := hk.scopes.ofHook(owner, hk.journal.now, place.Node)
	if hook.Expression != "" {
		source, err := scope.Render(hook.Expression, expression.Arguments)
		due := false
		if err == nil {
			due, err = scope.EvaluateBool(source)
		}
		if err != nil {
			return fmt.Errorf("expression %q: %w", expression.Abbreviate(hook.Expression), err)
		}
		if !due {
			hk.pollIfChanging(owner, hook)
			return nil
		}
	}
	if err := hk.throttle.awaitRoom(owner); err != nil {
		return err
	}
	target, err := renderStrictly(scope, hook.Target, field.NewPath(place.Hook))
	if err != nil {
		return err
	}
	var origin events.Origin
	if owner.Boundary != nil {
		origin = owner.Boundary.routine.Origin
	}
	routine, err := hk.run.Program.Resolve(origin, target)
	if err != nil {
		return hk.lookups.askIfNotLookedUp(err, owner)
	}
	arguments, err := hk.binder.resolveArguments(hook.Arguments, routine, scope, asker{owner, place.Hook})
	if place.Hook == spec.ExitHook && len(hook.Arguments.Parameters)+len(hook.Arguments.Artifacts) == 0 {
		arguments, err = hk.binder.workflowArguments(routine, owner)
	}
	if err != nil {
		return err
	}
	return hk.runner.start(place, routine, arguments)
}
