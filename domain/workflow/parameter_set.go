package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// parameterSet resolves parameters that may read each other. Each is worked out once, when it is first needed.
type parameterSet struct {
	// prefix is what their variables' names begin with.
	prefix   string
	declared []spec.Parameter
	byName   map[string]*spec.Parameter
	workOut  func(*spec.Parameter) (expression.Text, error)
	// isOuter, if set, names those that mean another scope's variable until they are resolved.
	isOuter func(name string) bool

	values    map[string]expression.Text
	variables expression.Variables
	// chain has those that are being worked out, each read by the one before. failure is the first of theirs.
	chain    []string
	failure  error
	guessing bool
}

func newParameterSet(
	prefix string, declared []spec.Parameter, workOut func(*spec.Parameter) (expression.Text, error),
) *parameterSet {
	set := &parameterSet{
		prefix: prefix, declared: declared, workOut: workOut, byName: make(map[string]*spec.Parameter, len(declared)),
		values: make(map[string]expression.Text, len(declared)), variables: expression.Variables{},
	}
	for i := range declared {
		set.byName[declared[i].Name] = &declared[i]
	}
	return set
}

// resolveAll gives the parameters in the order of their declaration.
func (p *parameterSet) resolveAll() ([]events.Parameter, error) {
	var parameters []events.Parameter
	for _, declared := range p.declared {
		p.resolve(declared.Name)
		if p.failure != nil {
			return nil, p.failure
		}
		text := p.values[declared.Name]
		parameters = append(parameters, events.Parameter{Name: declared.Name, Value: text.String(), Tags: text.Spans()})
	}
	return parameters, nil
}

func (p *parameterSet) resolve(name string) {
	if _, known := p.values[name]; known || p.failure != nil {
		return
	}
	variable := p.prefix + "." + name
	if at := slices.Index(p.chain, name); at >= 0 {
		p.failure = fmt.Errorf("%s: %w", variable, spec.CycleError(slices.Clone(p.chain[at:])))
		return
	}
	if len(p.chain) == spec.MaxParameterChain {
		p.failure = fmt.Errorf("%s: the parameters read each other more than %d deep", variable, spec.MaxParameterChain)
		return
	}
	p.chain = append(p.chain, name)
	text, err := p.workOut(p.byName[name])
	p.chain = p.chain[:len(p.chain)-1]
	switch {
	case p.failure != nil:
	case errors.Is(err, errNotSupplied):
		p.failure = fmt.Errorf("%s %w", variable, err)
	case err != nil:
		p.failure = fmt.Errorf("%s: %w", variable, err)
	default:
		p.values[name], p.variables[variable] = text, expression.Constant(text)
	}
}

// source offers the parameters to each other's tags. One that fails is absent, which stops the tag that reads it.
func (p *parameterSet) source(variable string) expression.Variables {
	rest, isMember := strings.CutPrefix(variable, p.prefix+".")
	name, _, _ := strings.Cut(rest, ".")
	switch {
	case expression.Covers(variable, p.prefix):
		p.resolveOthers()
	case isMember && p.byName[name] != nil && (p.isOuter == nil || !p.isOuter(name)):
		p.resolve(name)
		if p.failure != nil {
			return expression.Variables{variable: expression.Constant(nil)}
		}
	}
	return p.variables
}

// resolveOthers is for an expression that picks a parameter by a computed name. It may read any but those that wait for it.
func (p *parameterSet) resolveOthers() {
	if p.guessing || p.failure != nil {
		return
	}
	p.guessing = true
	var waiting error
	for _, other := range p.declared {
		p.resolve(other.Name)
		if isWaiting(p.failure) {
			waiting = cmp.Or(waiting, p.failure)
		}
		p.failure = nil
	}
	p.guessing, p.failure = false, waiting
}
