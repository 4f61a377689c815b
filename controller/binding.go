package controller

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/domain/binding"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Bindings stores WorkflowEventBindings, and turns the events that they select into workflows.
type Bindings struct {
	templates   *Templates
	submissions *Submissions
	random      random
	clock       clock
	log         zerolog.Logger
}

// Create stores a WorkflowEventBinding.
func (b *Bindings) Create(
	ctx context.Context, request Request, manifest *spec.WorkflowEventBinding,
) (projections.Listing, error) {
	checked := spec.ManifestOf(events.KindBinding, manifest)
	return b.templates.create(ctx, request, events.KindBinding, checked, storedManifest{manifest.Header, manifest.Spec})
}

// Update stores a new version. If the manifest has a resourceVersion, it must be the latest.
func (b *Bindings) Update(
	ctx context.Context, request Request, manifest *spec.WorkflowEventBinding,
) (projections.Listing, error) {
	checked := spec.ManifestOf(events.KindBinding, manifest)
	return b.templates.update(ctx, request, events.KindBinding, checked, storedManifest{manifest.Header, manifest.Spec})
}

// Deliver offers an event to one stored binding, and returns once its workflow is committed. The listing is
// empty if the binding does not select the event.
func (b *Bindings) Deliver(
	ctx context.Context, request Request, to projections.Listing, event binding.Event,
) (made projections.Listing, err error) {
	var stored spec.WorkflowEventBinding
	if err := json.Unmarshal(to.Manifest, &stored); err != nil {
		return made, fmt.Errorf("read binding %q: %w", to.Stream.Name, err)
	}
	ctx = WithWarnings(ctx, func(spec.Faults) {}) // They are for the template's author, and not for an event's sender.
	err = catchPanic(b.log, to.Stream.UID, func() error {
		manifest, err := binding.Workflow(&stored, event, b.clock.Now(), b.random.seed())
		if manifest == nil {
			return err
		}
		request.Literal = binding.FromEvent(&stored)
		made, err = b.submissions.Submit(ctx, request, manifest)
		if err != nil {
			made.Stream.Name = manifest.Metadata.Name // For the error's message.
		}
		return err
	})
	return made, err
}
