package spec

import (
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// reach says whether a run gets to a place in a spec.
type reach int

const (
	neverReached reach = iota
	// maybeReached depends on a condition, on data, or on who uses a stored template.
	maybeReached
	// surelyReached is where a run must get to, and must do well, in order to succeed.
	surelyReached
)

// callGraph is what the entrypoint and the workflow's hooks lead to.
type callGraph struct {
	program *Program
	reached map[*Routine]reach
	// least is the reach of a template that no call names.
	least reach
	// sureArguments has the arguments of each call that surely reaches a routine.
	sureArguments map[*Routine][]Parameters
	unvisited     []*Routine
}

func newCallGraph(program *Program, purpose purpose) *callGraph {
	g := &callGraph{program: program, reached: map[*Routine]reach{}, sureArguments: map[*Routine][]Parameters{}}
	s := program.Spec
	if purpose == toStore {
		g.least = maybeReached
		return g
	}
	g.follow(events.Origin{}, Target{Template: s.Entrypoint}, s.Arguments, surelyReached)
	g.followHooks(events.Origin{}, s.Handlers, surelyReached)
	for i := 0; i < len(g.unvisited); i++ {
		g.visit(g.unvisited[i])
	}
	return g
}

func (g *callGraph) reachOf(r *Routine) reach { return max(g.least, g.reached[r]) }

func (g *callGraph) visit(r *Routine) {
	ofCalls := r.reachOfCalls(g.reached[r])
	for _, call := range r.Calls {
		ofCallee := call.reachOfCallee(ofCalls)
		g.followHooks(r.Origin, call.Handlers, ofCallee)
		if call.Inline == nil {
			g.follow(r.Origin, call.Target, call.Arguments, ofCallee)
		} else if inline, err := g.program.Callee(r, call, call.Target); err == nil {
			g.enter(inline, call.Arguments, ofCallee)
		}
	}
}

func (g *callGraph) followHooks(from events.Origin, handlers Handlers, ofOwner reach) {
	for _, name := range handlers.HookNames() {
		hook := handlers.Hook(name)
		if hook.takesWorkflowArguments(name) {
			hook.Arguments = g.program.Spec.Arguments
		}
		g.follow(from, hook.Target, hook.Arguments, hook.reachOfCallee(ofOwner))
	}
}

// follow passes over a target that cannot be found: validation reports that.
func (g *callGraph) follow(from events.Origin, target Target, arguments Parameters, how reach) {
	if expression.HasTags(target.Template) {
		g.least = maybeReached
	}
	if callee, err := g.program.Resolve(from, target); err == nil {
		g.enter(callee, arguments, how)
	}
}

func (g *callGraph) enter(callee *Routine, arguments Parameters, how reach) {
	if how == surelyReached {
		g.sureArguments[callee] = append(g.sureArguments[callee], arguments)
	}
	if how > g.reached[callee] {
		g.reached[callee] = how
		g.unvisited = append(g.unvisited, callee)
	}
}

// reachOfCalls is that of the routine's calls, before their own conditions. A DAG that chooses among its tasks, or
// goes on after a failure, needs none of them for sure.
func (r *Routine) reachOfCalls(ofRoutine reach) reach {
	branches := func(call *Call) bool { return strings.ContainsAny(call.Depends, ".!|") }
	if r.DAG != nil && (r.DAG.Target != "" || slices.ContainsFunc(r.Calls, branches)) {
		return min(ofRoutine, maybeReached)
	}
	return ofRoutine
}

func (c *Call) reachOfCallee(ofCall reach) reach {
	if c.When != "" || c.WithParam != "" || c.WithSequence != nil || c.ContinueOn != nil {
		return min(ofCall, maybeReached)
	}
	return ofCall
}

func (h Hook) reachOfCallee(ofOwner reach) reach {
	if h.Expression != "" {
		return min(ofOwner, maybeReached)
	}
	return ofOwner
}
