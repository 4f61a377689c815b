package workflow

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Retry runs again what went wrong in a finished workflow, and all that came after it.
type Retry struct {
	Actor string `json:"actor,omitzero"`
	// Selector picks nodes that run again although they succeeded, which RestartSuccessful must confirm.
	RestartSuccessful bool              `json:"restartSuccessful,omitzero"`
	Selector          Selector          `json:"selector,omitzero"`
	Parameters        map[string]string `json:"-"`
	// Restart has the IDs of more nodes that run again although they succeeded.
	Restart []string `json:"restart,omitzero"`
	// Redefinition, from Redefine, replaces the templates that the workflow has pinned.
	Redefinition *events.Redefinition `json:"-"`
}

// restarted are the nodes that run again whatever their outcome.
func (i Retry) restarted(s *State) (nodes []*Node) {
	if i.RestartSuccessful {
		nodes = i.Selector.among(s.Nodes)
	}
	named := sets.New(i.Restart...)
	for _, n := range s.Nodes {
		if named.Has(n.ID) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (i Retry) check(s *State) error {
	chosen := i.Selector.among(s.Nodes)
	restartsAny := (i.RestartSuccessful && !i.Selector.IsZero()) || len(i.restarted(s)) > 0
	switch {
	case !s.Finished() || (s.Phase == events.Succeeded && !restartsAny):
		return refuse("Cannot retry a workflow in phase %s; "+
			"one that succeeded needs restartSuccessful and a nodeFieldSelector", s.Phase)
	case !i.Selector.IsZero() && len(chosen) == 0:
		return refuse("nodeFieldSelector: no node matches %s", expression.Abbreviate(i.Selector.terms.String()))
	}
	if err := checkRetriable(s); err != nil {
		return err
	}
	program, err := i.program(s)
	if err != nil {
		return err
	}
	if err := i.checkParameters(program); err != nil {
		return err
	}
	if err := s.objects.checkKeptClaims(program, i.Parameters); err != nil {
		return err
	}
	plan := i.plan(s)
	if err := s.resolution.checkReopened(program, plan); err != nil || !i.changesWork(s) {
		return err
	}
	return checkKeptApprovals(s.facts, plan)
}

func checkRetriable(s *State) error {
	switch {
	case s.problem != "":
		return refuse("%s", s.problem)
	case s.HasNamesakes():
		return refuse("two of the workflow's nodes have one name, so a retry would pass over one of them; resubmit it")
	case s.collection.isRunning():
		return refuse("the workflow's artifacts are being deleted; retry when that is done")
	}
	return nil
}

func (i Retry) checkParameters(program *spec.Program) error {
	for _, name := range slices.Sorted(maps.Keys(i.Parameters)) {
		argument := program.Spec.Arguments.Find(name)
		if argument == nil {
			return refuse("parameters: the workflow has no parameter %q", expression.Abbreviate(name))
		} else if err := argument.CheckEnum(i.Parameters[name]); err != nil {
			return refuse("parameters: %s: %v", name, err)
		}
	}
	return nil
}

// program is what the workflow runs after the retry, but for its parameters.
func (i Retry) program(s *State) (_ *spec.Program, problem error) {
	if i.Redefinition == nil {
		return s.Program, nil
	}
	note := func(text string) { problem = refuse("%s", text) }
	program := programOf(s.Manifest, i.Redefinition.MergedSpec, i.Redefinition.Templates, note)
	return program, problem
}

func (i Retry) changesWork(s *State) bool {
	present := byName(s.Parameters)
	for name, value := range i.Parameters {
		if earlier, has := present[name]; !has || earlier != value {
			return true
		}
	}
	return i.Redefinition != nil
}

func (i Retry) plan(s *State) *rerun {
	plan := newRerun(s)
	plan.revises = plan.revises || len(i.Parameters) > 0 || i.Redefinition != nil
	plan.revisesAll = plan.revisesAll || i.Redefinition != nil
	for _, n := range i.restarted(s) {
		plan.choose(n)
	}
	plan.visitAll(s)
	return plan
}

func (i Retry) decide(s *State) {
	plan := i.plan(s)
	for _, name := range slices.Sorted(maps.Keys(i.Parameters)) {
		plan.Parameters = append(plan.Parameters, events.Parameter{Name: name, Value: i.Parameters[name]})
	}
	plan.AskRepository = len(i.Parameters) > 0 && holdTags(s.Program.Spec.ArtifactRepositoryRef)
	if i.Redefinition != nil {
		today, _ := i.program(s) // check has passed.
		plan.Redefinition = new(*i.Redefinition)
		plan.Redefinition.Redeclared = redeclared(s.Program, today)
		before, after := s.Program.Spec.ArtifactRepositoryRef, today.Spec.ArtifactRepositoryRef
		plan.AskRepository = holdTags(after) || !reflect.DeepEqual(before, after)
	}
	plan.emit(s, i.Actor)
}
