package workflow

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A hook's node hangs beside its owner, not inside it: the owner has its outcome whatever its hooks do.
// What follows the owner waits for HooksFinished. The workflow's own hooks are those of its root.

func (s *State) handlersOf(n *Node) spec.Handlers {
	switch {
	case n.call != nil && !n.IsAttempt():
		return n.call.Handlers
	case n.Name == s.Stream.Name:
		return s.Program.Spec.Handlers
	}
	return spec.Handlers{}
}

// hookNames gives a DAG's loop its task's hooks, and each item the exit hook again, as Argo does. A hook
// that reads the item can only be the items'.
func (s *State) hookNames(n *Node) []string {
	handlers := s.handlersOf(n)
	return slices.DeleteFunc(handlers.HookNames(), func(name string) bool {
		if n.Type == events.NodeTaskGroup {
			return handlers.Hook(name).ReadsItem()
		}
		return n.Parent != nil && n.Parent.Type == events.NodeTaskGroup && name != spec.ExitHook && !handlers.Hook(name).ReadsItem()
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

// advanceHooks starts the hooks that have come true, and says when no other will.
func (d *decision) advanceHooks(n *Node) {
	for _, name := range d.hookNames(n) {
		// The workflow's exit handler comes after all else.
		tooEarly := name == spec.ExitHook && (!n.Finished() || (n.call == nil && n.hasRunningHook()))
		if tooEarly || n.hook(name) != nil {
			continue
		}
		place := d.placeHook(n, name)
		if d.cutOff(d.draft(place)).given() {
			continue
		}
		switch err := d.startHookIfDue(n, d.handlersOf(n).Hook(name), place); {
		case isWaiting(err):
			return
		case err != nil:
			d.reject(place, err)
		}
	}
	if n.Finished() && !n.hasRunningHook() {
		d.Emit(events.HooksFinished{Node: n.Name})
	}
}

func (s *State) placeHook(owner *Node, name string) events.Placement {
	suffix := ".hooks." + name
	if name == spec.ExitHook {
		suffix = ".onExit"
	}
	place := s.place(owner.Name+suffix, owner, "")
	place.Hook = name
	return place
}

func (d *decision) startHookIfDue(owner *Node, hook spec.Hook, place events.Placement) error {
	scope := d.hookScope(owner, d.now, place.Node)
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
			d.pollIfChanging(owner, hook)
			return nil
		}
	}
	if !d.mayStartIn(owner) {
		return errWaiting
	}
	target, err := expression.RenderFields(scope, hook.Target, field.NewPath(place.Hook), expression.Strict)
	if err != nil {
		return err
	}
	var origin events.Origin
	if owner.Boundary != nil {
		origin = owner.Boundary.routine.Origin
	}
	routine, err := d.Program.Resolve(origin, target)
	if err != nil {
		return d.askIfNotLookedUp(err, owner)
	}
	arguments, err := d.resolveArguments(hook.Arguments, routine, scope, asker{owner, place.Hook})
	if place.Hook == spec.ExitHook && len(hook.Arguments.Parameters)+len(hook.Arguments.Artifacts) == 0 {
		arguments, err = d.workflowArguments(routine, owner)
	}
	if err != nil {
		return err
	}
	return d.start(place, routine, arguments)
}

// hookScope is what the owner's step sees, and the owner itself as it stands.
func (s *State) hookScope(owner *Node, now time.Time, node string) *expression.Scope {
	if owner.call == nil {
		scope := s.workflowScope(now)
		scope.Seed += node
		return scope
	}
	own := expression.Variables{}
	s.addNodeVariables(own, owner.call, owner, owner.Type == events.NodeTaskGroup && owner.Finished())
	// A hook is there to report a failure, so an output that the owner did not produce must not stop it.
	for name, value := range own {
		if strings.Contains(name, ".outputs.") && owner.Type != events.NodeTaskGroup && value() == nil {
			own[name] = expression.Constant("")
		}
	}
	scope := s.callScope(owner.call, owner.Item, now, node)
	scope.Sources = slices.Insert(scope.Sources, 0, expression.Source(own.Source))
	return scope
}

// failuresVariable is workflow.failures: JSON, and then quoted, as in Argo.
func (s *State) failuresVariable() any {
	type failed struct {
		DisplayName  string       `json:"displayName"`
		Message      string       `json:"message"`
		TemplateName string       `json:"templateName"`
		Phase        events.Phase `json:"phase"`
		PodName      string       `json:"podName"`
		FinishedAt   string       `json:"finishedAt"`
	}
	var failures []failed
	for _, n := range s.Nodes {
		if n.Phase.Unsuccessful() {
			entry := failed{n.ShortName(), n.Message, n.Template, n.Phase, n.ID, n.FinishedAt.UTC().Format(time.RFC3339)}
			if n.Pod != nil {
				entry.PodName = n.Pod.Name
			}
			failures = append(failures, entry)
		}
	}
	return strconv.Quote(string(must(json.Marshal(failures))))
}
