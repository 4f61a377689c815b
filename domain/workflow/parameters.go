package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

var errNotSupplied = errors.New("was not supplied")

// binder works out what a template is called with.
type binder struct {
	run       *facts
	journal   *journal
	scopes    *scopes
	lookups   *lookups
	artifacts *artifacts
}

func byName(parameters []events.Parameter) map[string]string {
	values := make(map[string]string, len(parameters))
	for _, parameter := range parameters {
		values[parameter.Name] = parameter.Value
	}
	return values
}

// arguments are what a template is called with.
type arguments struct {
	parameters map[string]expression.Text
	artifacts  map[string]events.Artifact
}

func (bd *binder) resolveArguments(
	declared spec.Parameters, callee *spec.Routine, scope *expression.Scope, by asker,
) (given arguments, err error) {
	given.parameters, err = bd.resolveParameters(declared, callee, scope, by)
	if err == nil {
		given.artifacts, err = bd.artifacts.resolve(declared.Artifacts, callee, scope, by.owner)
	}
	return given, err
}

// workflowArguments are the entrypoint's, and those of an exit handler that has none of its own.
func (bd *binder) workflowArguments(callee *spec.Routine, waiter *Node) (arguments, error) {
	scope := bd.scopes.ofWorkflow(bd.run.StartedAt)
	artifacts, err := bd.artifacts.resolve(bd.run.Program.Spec.Arguments.Artifacts, callee, scope, waiter)
	return arguments{textsByName(bd.run.Parameters), artifacts}, err
}

// resolveParameters leaves out an argument that is nothing but an absent output, if the input has a
// value of its own to fall back on.
func (bd *binder) resolveParameters(
	declared spec.Parameters, callee *spec.Routine, scope *expression.Scope, by asker,
) (map[string]expression.Text, error) {
	arguments := make(map[string]expression.Text, len(declared.Parameters))
	for _, argument := range declared.Parameters {
		value, err := bd.argumentValue(&argument, callee, scope, by)
		if errors.Is(err, expression.ErrAbsent) && argument.Value != nil {
			_, isSole := expression.SoleVariable(*argument.Value)
			if input := callee.Inputs.Find(argument.Name); isSole && (input == nil || hasOwnValue(input)) {
				continue
			}
		}
		if err == nil && !value.HasTags() {
			err = argument.CheckEnum(value.String())
		}
		if err != nil {
			return nil, fmt.Errorf("arguments.parameters.%s: %w", argument.Name, err)
		}
		arguments[argument.Name] = value
	}
	return arguments, nil
}

func hasOwnValue(input *spec.Parameter) bool {
	return input.Value != nil || input.Default != nil || input.ValueFrom != nil
}

func (bd *binder) argumentValue(
	argument *spec.Parameter, callee *spec.Routine, scope *expression.Scope, by asker,
) (expression.Text, error) {
	switch {
	case argument.Value != nil:
		later := leftToCallee(callee, argument.Name, scope)
		return scope.Defer(expression.Written(*argument.Value), expression.Arguments, later)
	case argument.ConfigMapKeyRef() != nil:
		written, isDefault, err := bd.lookups.readConfigMap(argument.ValueFrom, scope, by)
		if isDefault {
			return scope.Defer(expression.Written(written), expression.Lenient, leftToAttempt(scope))
		}
		return expression.Written(written), err // As in Argo, it is the callee that reads the ConfigMap's tags.
	case argument.ValueFrom != nil:
		value, err := computedValue(argument.ValueFrom, scope)
		return expression.Data(value), err
	}
	return bd.declaredValue(argument, scope, by, leftToAttempt(scope))
}

// declaredValue is what a parameter says of itself: its ConfigMap, else its value, else its default.
func (bd *binder) declaredValue(
	parameter *spec.Parameter, scope *expression.Scope, by asker, later func(string) bool,
) (expression.Text, error) {
	written := cmp.Or(parameter.Value, parameter.Default)
	if parameter.ConfigMapKeyRef() != nil {
		read, _, err := bd.lookups.readConfigMap(parameter.ValueFrom, scope, by)
		if err != nil {
			return expression.Text{}, err
		}
		written = &read
	}
	if written == nil {
		return expression.Text{}, errNotSupplied
	}
	return scope.Defer(expression.Written(*written), expression.Lenient, later)
}

// bindInputs gives a drafted node its inputs, each of which may read the others.
func (bd *binder) bindInputs(n *Node, arguments map[string]expression.Text) error {
	declared := n.routine.Inputs.Parameters
	if len(declared) == 0 {
		return nil
	}
	scope := bd.scopes.ofNode(n, bd.journal.now, "inputs")
	inputs := newParameterSet("inputs.parameters", declared, func(input *spec.Parameter) (expression.Text, error) {
		later := leftByNode(n, scope)
		if given, passed := arguments[input.Name]; passed {
			return scope.Defer(given, expression.Lenient, later)
		}
		return bd.declaredValue(input, scope, n.asker(), later)
	})
	// An inline template's own values read the inputs of the template around it before its own.
	if n.call != nil && n.call.Inline != nil {
		outer := &expression.Scope{Sources: bd.scopes.sourcesOf(n.call.owner)}
		inputs.isOuter = func(name string) bool {
			_, passed := arguments[name]
			_, found := outer.Lookup("inputs.parameters." + name)
			return found && !passed
		}
	}
	scope.Sources = slices.Insert(scope.Sources, 0, expression.Source(inputs.source))
	var err error
	n.Inputs, err = inputs.resolveAll()
	return err
}

// perAttemptInputs are those whose own value has tags, which may read `retries` or the pod's name.
func perAttemptInputs(routine *spec.Routine, given arguments) (names []string) {
	for _, input := range routine.Inputs.Parameters {
		own := cmp.Or(input.Value, input.Default)
		_, passed := given.parameters[input.Name]
		if !passed && input.ValueFrom == nil && own != nil && expression.HasTags(*own) {
			names = append(names, input.Name)
		}
	}
	for _, input := range routine.Inputs.Artifacts {
		if given.artifacts[input.Name].IsZero() {
			names = append(names, perAttemptArtifact+input.Name)
		}
	}
	return names
}

// perAttemptArtifact keeps an artifact's name apart from a parameter's.
const perAttemptArtifact = "artifacts."

// computedValue works out valueFrom.parameter or valueFrom.expression. The default steps in for any failure.
func computedValue(from *spec.ValueFrom, scope *expression.Scope) (string, error) {
	value, err := scope.Render(from.Parameter, expression.Strict)
	if from.Expression != "" {
		value, err = evaluateToText(from.Expression, scope)
	}
	if err != nil && from.Default != nil {
		return scope.Render(*from.Default, expression.Lenient)
	}
	return value, err
}

func evaluateToText(source string, scope *expression.Scope) (string, error) {
	source, err := scope.Render(source, expression.Arguments)
	if err != nil {
		return "", err
	}
	value, err := scope.Evaluate(source)
	if err == nil && value == nil {
		err = expression.ErrAbsent
	}
	if err != nil {
		return "", fmt.Errorf("expression %q: %w", expression.Abbreviate(source), err)
	}
	return fmt.Sprint(value), nil
}

// resolveCall gives the template that a call names, and its arguments.
func (bd *binder) resolveCall(c *call, scope *expression.Scope) (*spec.Routine, arguments, error) {
	target, err := renderStrictly(scope, c.Target, field.NewPath(c.Name))
	if err != nil {
		return nil, arguments{}, err
	}
	routine, err := bd.run.Program.Callee(c.owner.routine, c.Call, target)
	if err != nil {
		return nil, arguments{}, bd.lookups.askIfNotLookedUp(err, c.owner)
	}
	given, err := bd.resolveArguments(c.Arguments, routine, scope, asker{c.owner, c.Name})
	return routine, given, err
}

func (bd *binder) resolveEntrypoint() (*spec.Routine, arguments, error) {
	entrypoint, err := bd.scopes.ofWorkflow(bd.journal.now).Render(bd.run.Program.Spec.Entrypoint, expression.Strict)
	if err != nil {
		return nil, arguments{}, fmt.Errorf("spec.entrypoint: %w", err)
	}
	routine, err := bd.run.Program.Routine(events.Origin{}, entrypoint)
	if err != nil {
		return nil, arguments{}, fmt.Errorf("spec.entrypoint: %w", err)
	}
	given, err := bd.workflowArguments(routine, nil)
	return routine, given, err
}

// bind gives a drafted node its inputs, and sees that the repository is known if it will need that.
func (bd *binder) bind(n *Node, given arguments) (err error) {
	if err := bd.bindInputs(n, given.parameters); err != nil {
		return err
	}
	n.routine, err = bd.namedRoutine(n)
	if err != nil {
		return err
	}
	if bd.run.needsRepository(n.routine) {
		if err := bd.lookups.awaitRepository(n.asker().owner); err != nil {
			return err
		}
	}
	return bd.artifacts.bind(n, given.artifacts)
}

// namedRoutine substitutes the names in the routine of a node that has its inputs. A Retry node leaves that to each
// attempt.
func (bd *binder) namedRoutine(n *Node) (*spec.Routine, error) {
	if n.Type == events.NodeRetry {
		return n.routine, nil
	}
	return n.routine.Named(func() *expression.Scope { return bd.scopes.ofNode(n, n.StartedAt, "names") })
}
