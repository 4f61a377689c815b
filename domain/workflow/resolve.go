package workflow

import (
	"cmp"
	"encoding/json"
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
	pending []unresolved
	// plans has the plan that each template was last run with.
	plans map[*spec.Routine]*history.Plan
	// problem says why today's rules cannot use the manifest. A finished workflow does without it.
	problem string
}

// unresolved is a node, with the values that the names in its template were made of. A retry may have changed them.
type unresolved struct {
	node               *Node
	inputs, parameters []events.Parameter
}

func (r *resolution) fail(problem string) { r.problem = cmp.Or(r.problem, problem) }

// resolve must come before any rule that reads a node's routine, or a call's declaration.
func (s *State) resolve() {
	for _, next := range s.resolution.pending {
		if err := s.resolveNode(next); err != nil {
			s.resolution.fail(fmt.Sprintf("the template of %s cannot be used: %v", next.node.Name, err))
			next.node.standIn()
		}
	}
	s.resolution.pending = nil
	if s.resolution.problem != "" && !s.Finished() {
		s.corrupt(s.resolution.problem)
	}
}

func (s *State) resolveNode(next unresolved) error {
	n := next.node
	declared, err := s.routineOf(n)
	if err != nil {
		return err
	}
	n.routine = declared
	if n.retry == nil {
		// The decision to start the node has checked the names.
		n.routine, _ = declared.Named(func() *expression.Scope {
			return s.nodeScope(n, n.StartedAt, "names", next.variables().Source)
		})
	}
	if n.Plan != nil {
		if s.resolution.plans == nil {
			s.resolution.plans = map[*spec.Routine]*history.Plan{}
		}
		s.resolution.plans[declared] = n.Plan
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

// routineOf gives the template that a node runs, before its names are substituted.
func (s *State) routineOf(n *Node) (*spec.Routine, error) {
	if n.call != nil && n.call.Inline != nil {
		return s.Program.Callee(n.call.owner.routine, n.call.Call, spec.Target{})
	}
	return s.Program.Routine(n.Origin, n.Template)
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

// decode gives nil for what today's types cannot hold, and notes that.
func decode[T any](r *resolution, what string, encoded json.RawMessage) *T {
	decoded := new(T)
	if err := json.Unmarshal(encoded, decoded); err != nil {
		r.fail(fmt.Sprintf("%s cannot be read: %v", what, err))
		return nil
	}
	return decoded
}
