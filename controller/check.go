package controller

import (
	"context"

	"github.com/wakeline/wakeline/domain/spec"
)

type warnKey struct{}

// WithWarnings has warn hear the warnings of each manifest that is checked with the context.
func WithWarnings(ctx context.Context, warn func(spec.Faults)) context.Context {
	return context.WithValue(ctx, warnKey{}, warn)
}

// check gives the stored templates that a manifest needs, or its refusals as spec.Faults.
func (c *Controller) check(ctx context.Context, request Request, manifest spec.Manifest) (spec.Pins, error) {
	pins, err := c.pinAll(ctx, manifest)
	if err != nil {
		return pins, err
	}
	manifest.DecodeFaults = request.DecodeFaults
	validate := manifest.Validate
	if request.Lint {
		validate = manifest.Lint
	}
	faults := validate(pins.Library)
	if warn, ok := ctx.Value(warnKey{}).(func(spec.Faults)); ok {
		warn(faults.Warnings())
	}
	return pins, faults.Err()
}

// Warnings gives those that a manifest would be stored with now.
func (c *Controller) Warnings(ctx context.Context, manifest spec.Manifest) (spec.Faults, error) {
	pins, err := c.pinAll(ctx, manifest)
	if err != nil {
		return nil, err
	}
	return manifest.Validate(pins.Library).Warnings(), nil
}

// pinAll leaves a binding's template to be looked up when an event comes.
func (c *Controller) pinAll(ctx context.Context, manifest spec.Manifest) (spec.Pins, error) {
	if manifest.Runs == nil {
		return spec.Pins{}, nil
	}
	return c.pin(ctx, manifest.Header.Metadata.Namespace, manifest.Runs, c.Policy.library())
}
