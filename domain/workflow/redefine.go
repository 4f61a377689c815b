package workflow

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A retry may take the stored templates as they are now. Nodes that it keeps stay with the templates that they ran. Those
// that it reopens go on with today's, which must therefore have the steps that they have recorded.

// Redefine gives what a valid manifest runs with these templates.
func Redefine(manifest *spec.Workflow, templates spec.Pins) (*events.Redefinition, error) {
	redefinition := &events.Redefinition{Templates: templates.Pinned}
	merged, err := manifest.Spec.Merged(templates.Library)
	if err == nil && merged != &manifest.Spec {
		redefinition.MergedSpec, err = json.Marshal(merged)
	}
	return redefinition, err
}

// programOf notes what it cannot read as a problem.
func programOf(manifest *spec.Workflow, merged json.RawMessage, pinned []events.PinnedTemplate, noteProblem func(string)) *spec.Program {
	runs := &cmp.Or(manifest, &spec.Workflow{}).Spec
	if merged != nil {
		runs = cmp.Or(decode[spec.WorkflowSpec](noteProblem, "the merged spec", merged), &spec.WorkflowSpec{})
	}
	program := spec.NewProgram(runs, spec.Library{})
	for _, stored := range pinned {
		pin(program, stored, noteProblem)
	}
	return program
}

func pin(program *spec.Program, pinned events.PinnedTemplate, noteProblem func(string)) {
	origin := events.Origin{Kind: pinned.Kind, Name: pinned.Name}
	program.Library[origin] = decode[spec.WorkflowSpec](noteProblem, "the template "+pinned.Name, pinned.Spec)
}

// redeclared names the arguments that are not declared as they were.
func redeclared(before, after *spec.Program) (names []string) {
	for _, old := range before.Spec.Arguments.Parameters {
		if !reflect.DeepEqual(&old, after.Spec.Arguments.Find(old.Name)) {
			names = append(names, old.Name)
		}
	}
	return names
}

// checkReopened refuses a plan that would reopen a node which the program's templates do not fit.
func (rs *resolution) checkReopened(program *spec.Program, plan *rerun) error {
	if program == rs.run.Program && !rs.wasRedefined {
		return nil
	}
	routines := map[*Node]*spec.Routine{}
	for _, name := range plan.Reopened {
		n := rs.run.Node(name)
		handlers, caller := program.Spec.Handlers, (*spec.Routine)(nil)
		var call *spec.Call
		if n.call != nil {
			caller = cmp.Or(routines[n.Boundary], n.Boundary.routine)
			call = caller.Calls[n.call.Index]
			handlers = call.Handlers
		}
		misfit := ""
		if n.routine != nil {
			routines[n], misfit = refit(program, n, caller, call)
		}
		if !n.Hooked && !n.IsAttempt() && n.Type != events.NodeStepGroup && len(hookNames(n, handlers)) > 0 {
			misfit = "has hooks now"
		}
		if misfit != "" {
			return refuse("%s cannot go on with today's templates, since it %s; "+
				"`resubmit --memoized` takes them in a new workflow, and keeps what succeeded", n.ShortName(), misfit)
		}
	}
	return nil
}

// refit gives the template that a reopened node would go on with, or says why there is none.
func refit(program *spec.Program, n *Node, caller *spec.Routine, call *spec.Call) (routine *spec.Routine, misfit string) {
	var err error
	switch {
	case call != nil && (call.Inline == nil) != (n.call.Inline == nil):
		return nil, "names its template in another way now"
	case call != nil && call.Inline != nil:
		routine, err = program.Callee(caller, call, spec.Target{})
	default:
		routine, err = program.Routine(n.Origin, n.Template)
	}
	switch {
	case err != nil:
		return nil, "has no template among them (" + err.Error() + ")"
	case (n.IsAttempt() || n.retry != nil) != (program.RetryStrategy(routine) != nil):
		return nil, "has gained or lost a retryStrategy"
	case n.retry != nil:
		return routine, ""
	case nodeTypeOf(routine) != n.Type || !slices.EqualFunc(n.frame.calls, routine.Calls, isSameStep):
		return nil, "has other steps now, or names them with tags"
	}
	return routine, ""
}

func isSameStep(recorded call, declared *spec.Call) bool {
	return recorded.step.Name == declared.Name && recorded.step.Group == declared.Group && recorded.Loops() == declared.Loops() &&
		slices.Equal(recorded.step.Needs, placesOf(declared.Needs))
}

// apply has reopened nodes find their templates again, once those have been replaced.
func (rs *resolution) apply(event events.Event) {
	var reopened []string
	switch e := event.(type) {
	case events.WorkflowRetried:
		rs.wasRedefined, reopened = rs.wasRedefined || e.Redefinition != nil, e.Reopened
	case events.NodesRetried:
		reopened = e.Reopened
	}
	for i := 0; rs.wasRedefined && i < len(reopened); i++ {
		if n := rs.run.Node(reopened[i]); n.frame != nil || n.retry != nil {
			rs.postpone(n, n.Inputs)
		}
	}
}
