package controller

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Catalog finds stored objects, and checks manifests against the templates that they refer to. It writes nothing.
type Catalog struct {
	store  Store
	policy Policy
}

type warnKey struct{}

// WithWarnings has warn hear the warnings of each manifest that is checked with the context.
func WithWarnings(ctx context.Context, warn func(spec.Faults)) context.Context {
	return context.WithValue(ctx, warnKey{}, warn)
}

// FindLive is Store.Find without the fallback to what has been removed.
func (c *Catalog) FindLive(ctx context.Context, kind events.Kind, namespace, name string) (projections.Listing, error) {
	if kind == events.KindClusterTemplate {
		namespace = ""
	}
	// The name may come from a manifest, or from a step's output, and be anything.
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return projections.Listing{}, ErrNotFound
	}
	listing, err := c.store.Find(ctx, kind, namespace, name, true)
	if err == nil && !listing.Live {
		err = ErrNotFound
	}
	return listing, err
}

// Warnings gives those that a manifest would be stored with now.
func (c *Catalog) Warnings(ctx context.Context, manifest spec.Manifest) (spec.Faults, error) {
	pins, err := c.pinAll(ctx, manifest)
	if err != nil {
		return nil, err
	}
	return manifest.Validate(pins.Library).Warnings(), nil
}

// Program is what a valid manifest that has a spec would run now.
func (c *Catalog) Program(ctx context.Context, manifest spec.Manifest) (*spec.Program, error) {
	pins, err := c.pinAll(ctx, manifest)
	if err != nil {
		return nil, err
	}
	merged, err := manifest.Runs.Merged(pins.Library)
	if err != nil {
		merged = manifest.Runs // A cron or a template may name one that does not exist yet.
	}
	return spec.NewProgram(merged, pins.Library), nil
}

// EachReference calls before ahead of reading each stored template that a run of the spec needs, directly or
// through others. It reports whether all of them exist.
func (c *Catalog) EachReference(
	ctx context.Context, namespace string, s *spec.WorkflowSpec, before func(events.Origin) error,
) (bool, error) {
	complete := true
	_, err := spec.Pin(s, c.policy.library(), func(origin events.Origin) (*events.PinnedTemplate, error) {
		if err := before(origin); err != nil {
			return nil, err
		}
		pinned, err := c.findTemplate(ctx, namespace, origin)
		complete = complete && pinned != nil
		return pinned, err
	})
	return complete, err
}

// CheckStrictCron refuses a cron whose every tick strict mode would.
func (c *Catalog) CheckStrictCron(ctx context.Context, manifest *spec.CronWorkflow) error {
	runs := &manifest.Spec.WorkflowSpec
	pins, err := c.pinBeside(ctx, manifest.Metadata.Namespace, runs, nil)
	if err != nil {
		return err
	}
	return c.policy.Strict.Check(runs, field.NewPath("spec", "workflowSpec"), pins.Library, nil).Err()
}

// check gives the stored templates that a manifest needs, or its refusals as spec.Faults.
func (c *Catalog) check(ctx context.Context, request Request, manifest spec.Manifest) (spec.Pins, error) {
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
	if !c.policy.Bridged && faults.Err() == nil {
		faults = append(faults, manifest.NeedsObject()...)
	}
	if warn, ok := ctx.Value(warnKey{}).(func(spec.Faults)); ok {
		warn(faults.Warnings())
	}
	return pins, faults.Err()
}

// pinAll leaves a binding's template to be looked up when an event comes.
func (c *Catalog) pinAll(ctx context.Context, manifest spec.Manifest) (spec.Pins, error) {
	if manifest.Runs == nil {
		return spec.Pins{}, nil
	}
	return c.pin(ctx, manifest.Header.Metadata.Namespace, manifest.Runs)
}

// pin gives the stored templates that a spec and the operator's defaults refer to.
func (c *Catalog) pin(ctx context.Context, namespace string, s *spec.WorkflowSpec) (spec.Pins, error) {
	return c.pinBeside(ctx, namespace, s, c.policy.library())
}

func (c *Catalog) pinBeside(
	ctx context.Context, namespace string, s *spec.WorkflowSpec, known spec.Library,
) (spec.Pins, error) {
	return spec.Pin(s, known, func(origin events.Origin) (*events.PinnedTemplate, error) {
		return c.findTemplate(ctx, namespace, origin)
	})
}

// findTemplate gives nil for one that does not exist.
func (c *Catalog) findTemplate(
	ctx context.Context, namespace string, origin events.Origin,
) (*events.PinnedTemplate, error) {
	listing, err := c.FindLive(ctx, origin.Kind, namespace, origin.Name)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look up %s %q: %w", origin.Kind, origin.Name, err)
	}
	stored := projections.ObjectOf(listing)
	return &events.PinnedTemplate{
		Kind: origin.Kind, Name: origin.Name, UID: listing.Stream.UID, Version: listing.Version,
		Spec: stored.Spec, FinishWithin: stored.Metadata.Annotations[spec.AnnotationFinishWithin],
	}, nil
}
