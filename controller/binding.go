package controller

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/wakeline/wakeline/domain/binding"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// CreateBinding stores a WorkflowEventBinding.
func (c *Controller) CreateBinding(ctx context.Context, request Request, manifest *spec.WorkflowEventBinding) (projections.Listing, error) {
	if _, err := c.check(ctx, request, spec.ManifestOf(events.KindBinding, manifest)); err != nil {
		return projections.Listing{}, err
	}
	return c.createStored(ctx, request, events.KindBinding, manifest.Header, manifest.Spec)
}

// UpdateBinding stores a new version. If the manifest has a resourceVersion, it must be the latest.
func (c *Controller) UpdateBinding(ctx context.Context, request Request, manifest *spec.WorkflowEventBinding) (projections.Listing, error) {
	if _, err := c.check(ctx, request, spec.ManifestOf(events.KindBinding, manifest)); err != nil {
		return projections.Listing{}, err
	}
	return c.updateStored(ctx, request, events.KindBinding, manifest.Header, manifest.Spec)
}

// Deliver offers an event to one stored binding, and returns once its workflow is committed. The listing is
// empty if the binding does not select the event.
func (c *Controller) Deliver(ctx context.Context, request Request, to projections.Listing, event binding.Event) (made projections.Listing, err error) {
	var stored spec.WorkflowEventBinding
	if err := json.Unmarshal(to.Manifest, &stored); err != nil {
		return made, fmt.Errorf("read binding %q: %w", to.Stream.Name, err)
	}
	ctx = WithWarnings(ctx, func(spec.Faults) {}) // They are for the template's author, and not for an event's sender.
	err = c.guard(&stream{uid: to.Stream.UID}, func() error {
		manifest, err := binding.Workflow(&stored, event, c.Store.Now(), c.randomHex(16))
		if manifest == nil {
			return err
		}
		request.Literal = binding.FromEvent(&stored)
		if made, err = c.Submit(ctx, request, manifest); err != nil {
			made.Stream.Name = manifest.Metadata.Name // For the error's message.
		}
		return err
	})
	return made, err
}
