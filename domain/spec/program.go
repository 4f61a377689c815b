package spec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// Program finds the templates of one workflow, and keeps what it has worked out about each.
type Program struct {
	Spec    *WorkflowSpec
	Library Library

	indexes  map[events.Origin]map[string]int
	routines map[*Template]*Routine
	// failures has what CheckStart has found.
	failures map[*Template]error
}

// NewProgram takes the merged spec.
func NewProgram(merged *WorkflowSpec, library Library) *Program {
	return &Program{
		Spec: merged, Library: library,
		indexes: map[events.Origin]map[string]int{}, routines: map[*Template]*Routine{}, failures: map[*Template]error{},
	}
}

// NotLookedUpError is a reference to a stored spec that the Library knows nothing about yet.
type NotLookedUpError struct{ Origin events.Origin }

func (e *NotLookedUpError) Error() string {
	return fmt.Sprintf("%s %q has not been looked up", e.Origin.Kind, e.Origin.Name)
}

// Routine finds a template by name.
func (p *Program) Routine(origin events.Origin, name string) (*Routine, error) {
	source, where := p.Spec, ""
	if origin != (events.Origin{}) {
		var lookedUp bool
		source, lookedUp = p.Library[origin]
		if !lookedUp {
			return nil, &NotLookedUpError{origin}
		}
		where = fmt.Sprintf(" in %s %q", origin.Kind, origin.Name)
	}
	if source == nil {
		return nil, fmt.Errorf("%s %q not found", origin.Kind, origin.Name)
	}
	if p.indexes[origin] == nil {
		p.indexes[origin] = make(map[string]int, len(source.Templates))
		for i := range source.Templates {
			p.indexes[origin][source.Templates[i].Name] = i
		}
	}
	index, found := p.indexes[origin][name]
	if !found {
		return nil, fmt.Errorf("template name '%s' undefined%s%s", expression.Abbreviate(name), where,
			suggest(name, slices.Collect(maps.Keys(p.indexes[origin]))))
	}
	return p.routineOf(&source.Templates[index], origin)
}

// Callee finds what a call of caller runs. target is the call's own, with its tags substituted.
func (p *Program) Callee(caller *Routine, call *Call, target Target) (*Routine, error) {
	if call.Inline != nil {
		return p.routineOf(call.Inline, caller.Origin)
	}
	return p.Resolve(caller.Origin, target)
}

// Resolve finds what a target means when it is written in the spec of origin.
func (p *Program) Resolve(origin events.Origin, target Target) (*Routine, error) {
	if ref := target.TemplateRef; ref != nil {
		return p.Routine(ref.Origin(), ref.Template)
	}
	return p.Routine(origin, target.Template)
}

func (p *Program) routineOf(declared *Template, origin events.Origin) (*Routine, error) {
	if routine, found := p.routines[declared]; found {
		return routine, nil
	}
	template, err := withDefaults(declared, p.Spec.TemplateDefaults)
	if err != nil {
		return nil, fmt.Errorf("templateDefaults: %w", err)
	}
	template, idle := withoutIdleFields(template)
	routine := newRoutine(template, origin)
	routine.idle = idle
	p.routines[declared] = routine
	return routine, nil
}

// RetryStrategy is the strategy that wraps a routine, or nil.
func (p *Program) RetryStrategy(routine *Routine) *RetryStrategy {
	if routine.RetryStrategy != nil {
		return routine.RetryStrategy
	}
	return p.Spec.RetryStrategy
}

// CheckStart says why a routine cannot run. Validation only warns of that where a run need not get to it.
func (p *Program) CheckStart(routine *Routine) error {
	failure, known := p.failures[routine.Template]
	if !known {
		v := validator{program: p, reach: maybeReached}
		v.checkBody(routine.withStandInNames(), nil, nil)
		failure = v.conditional.Err()
		p.failures[routine.Template] = failure
	}
	return failure
}
