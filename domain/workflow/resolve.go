package workflow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Apply goes by the events alone. What the rules need of the manifest is found here, when a rule is next asked.

// resolution is the work of finding the templates that nodes run.
type resolution struct {
	run    *facts
	scopes *scopes

	pending []unresolved
	// plans has the plan that each template was last run with.
	plans map[*spec.Routine]*history.Plan
	// wasRedefined stays set: a later retry may reopen a node that started with the earlier templates.
	wasRedefined bool
}

// unresolved is a node, with its templates and the values that the names in them were made of. A retry may have
// changed both.
type unresolved struct {
	node               *Node
	program            *spec.Program
	inputs, parameters []events.Parameter
}

// resolve must come before any rule that reads a node's routine, or a call's declaration.
func (rs *resolution) resolve() {
	for _, next := range rs.pending {
		if err := rs.resolveNode(next); err != nil {
			rs.run.noteProblem(fmt.Sprintf("the template of %s cannot be used: %v", next.node.Name, err))
			next.node.standIn()
		}
	}
	rs.pending = nil
	if rs.run.problem != "" && !rs.run.Finished() {
		rs.run.markUnusable(rs.run.problem)
	}
}

func (rs *resolution) resolveNode(next unresolved) error {
	n := next.node
	declared, err := routineOf(next.program, n)
	if err != nil {
		return err
	}
	n.routine = declared
	if n.retry == nil {
		// The decision to start the node has checked the names.
		n.routine, _ = declared.Named(func() *expression.Scope {
			return rs.scopes.ofNode(n, n.StartedAt, "names", next.variables().Source)
		})
	}
	if n.Plan != nil {
		if rs.plans == nil {
			rs.plans = map[*spec.Routine]*history.Plan{}
		}
		rs.plans[declared] = n.Plan
	}
	if n.frame == nil {
		return nil
	}
	isAsPlanned := func(c call, declared *spec.Call) bool { return c.step.Name == declared.Name }
	if !slices.EqualFunc(n.frame.calls, n.routine.Calls, isAsPlanned) {
		return errors.New("its steps are not those that were recorded")
	}
	for i := range n.frame.calls {
		n.frame.calls[i].Call = n.routine.Calls[i]
	}
	return nil
}

func (u unresolved) variables() expression.Variables {
	variables := expression.Variables{}
	for _, parameter := range u.parameters {
		variables["workflow.parameters."+parameter.Name] = expression.Constant(textOf(parameter))
	}
	for _, input := range u.inputs {
		variables["inputs.parameters."+input.Name] = expression.Constant(textOf(input))
	}
	return variables
}

// standIn gives a node a template that says nothing, which is enough to clean up after it.
func (n *Node) standIn() {
	n.routine = &spec.Routine{Template: &spec.Template{Name: n.Template}, Origin: n.Origin}
	if n.frame == nil {
		return
	}
	for i := range n.frame.calls {
		n.frame.calls[i].Call = &spec.Call{Task: &spec.Task{}, Index: i}
	}
}

func (rs *resolution) postpone(n *Node, inputs []events.Parameter) {
	rs.pending = append(rs.pending, unresolved{n, rs.run.Program, inputs, rs.run.Parameters})
}
