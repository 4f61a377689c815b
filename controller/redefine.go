package controller

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Latest is what a workflow would run with the stored templates as they are now.
type Latest struct {
	Redefinition *events.Redefinition
	Changes      projections.TemplateChanges
	// Of is the version of the workflow's definition that it was made from.
	Of int
}

// Latest checks the workflow's manifest with today's templates, as a submission with these parameters would be.
func (s *Submissions) Latest(ctx context.Context, identity events.Stream, parameters map[string]string) (Latest, error) {
	state, release, err := s.admission.room.borrow(ctx, identity)
	defer release()
	if err != nil {
		return Latest{}, err
	}
	if state.Manifest == nil || state.Imported != nil {
		return Latest{}, &workflow.Refusal{Reason: "the workflow has not pinned its templates; it can only be resubmitted"}
	}
	pins, err := s.catalog.pinAgain(ctx, state)
	if err != nil {
		return Latest{}, err
	}
	retried := spec.Workflow{Header: state.Manifest.Header, Spec: withParameters(state.Manifest.Spec, parameters)}
	faults := spec.ManifestOf(events.KindWorkflow, &retried).Lint(pins.Library)
	faults = append(faults, s.strict.Check(&retried.Spec, field.NewPath("spec"), pins.Library, state.Literal)...)
	if err := faults.Err(); err != nil {
		return Latest{}, err
	}
	today, err := workflow.Redefine(state.Manifest, pins)
	if err != nil {
		return Latest{}, &workflow.Refusal{Reason: err.Error()}
	}
	return Latest{today, projections.TemplateChangesOf(state.Definition, today), state.Definition.Version}, nil
}

// pinAgain also has the templates that the workflow has named with tags.
func (c *Catalog) pinAgain(ctx context.Context, state *workflow.State) (spec.Pins, error) {
	pins, err := c.pin(ctx, state.Stream.Namespace, &state.Manifest.Spec)
	if err != nil {
		return pins, err
	}
	for _, used := range projections.PinnedTemplates(state.Workflow) {
		origin := events.Origin{Kind: used.Kind, Name: used.Name}
		if _, isLookedUp := pins.Library[origin]; isLookedUp {
			continue
		}
		today, err := c.findTemplate(ctx, state.Stream.Namespace, origin)
		if err != nil {
			return pins, err
		}
		if today != nil {
			pins.Pinned = append(pins.Pinned, *today)
		}
	}
	return pins, nil
}

// CheckStrictRetry refuses a retry unless strict mode would admit the workflow with these parameters.
func (s *Submissions) CheckStrictRetry(ctx context.Context, identity events.Stream, parameters map[string]string) error {
	state, release, err := s.admission.room.borrow(ctx, identity)
	defer release()
	if err != nil || state.Manifest == nil {
		return err // One that cannot be read takes no command.
	}
	retried := withParameters(state.Manifest.Spec, parameters)
	return s.strict.Check(&retried, field.NewPath("spec"), nil, state.Literal).Err()
}

func withParameters(s spec.WorkflowSpec, parameters map[string]string) spec.WorkflowSpec {
	isReplaced := func(p spec.Parameter) bool {
		_, isGiven := parameters[p.Name]
		return isGiven
	}
	s.Arguments.Parameters = slices.DeleteFunc(slices.Clone(s.Arguments.Parameters), isReplaced)
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		s.Arguments.Parameters = append(s.Arguments.Parameters, spec.Parameter{Name: name, Value: new(parameters[name])})
	}
	return s
}
