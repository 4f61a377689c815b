package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// ErrModified says that an update was made from a version that somebody has edited since.
var ErrModified = errors.New("the object has been modified; apply your changes to the latest version and try again")

// FindLive is Store.Find without the fallback to what has been removed.
func (c *Controller) FindLive(ctx context.Context, kind events.Kind, namespace, name string) (projections.Listing, error) {
	if kind == events.KindClusterTemplate {
		namespace = ""
	}
	// The name may come from a manifest, or from a step's output, and be anything.
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return projections.Listing{}, ErrNotFound
	}
	listing, err := c.Store.Find(ctx, kind, namespace, name, true)
	if err == nil && !listing.Live {
		err = ErrNotFound
	}
	return listing, err
}

func (c *Controller) findTemplate(ctx context.Context, namespace string, origin events.Origin) (*events.PinnedTemplate, error) {
	listing, err := c.FindLive(ctx, origin.Kind, namespace, origin.Name)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look up %s %q: %w", origin.Kind, origin.Name, err)
	}
	return &events.PinnedTemplate{
		Kind: origin.Kind, Name: origin.Name, UID: listing.Stream.UID, Version: listing.Version,
		Spec: projections.ObjectOf(listing).Spec,
	}, nil
}

func (c *Controller) pin(ctx context.Context, namespace string, s *spec.WorkflowSpec, known spec.Library) (spec.Pins, error) {
	return spec.Pin(s, known, func(origin events.Origin) (*events.PinnedTemplate, error) {
		return c.findTemplate(ctx, namespace, origin)
	})
}

// CreateTemplate stores a WorkflowTemplate or a ClusterWorkflowTemplate.
func (c *Controller) CreateTemplate(ctx context.Context, request Request, kind events.Kind, manifest *spec.WorkflowTemplate) (projections.Listing, error) {
	if _, err := c.check(ctx, request, spec.ManifestOf(kind, manifest)); err != nil {
		return projections.Listing{}, err
	}
	return c.createStored(ctx, request, kind, manifest.Header, manifest.Spec)
}

// storedManifest is a template or a binding, as its history holds it.
type storedManifest struct {
	spec.Header
	Spec any `json:"spec"`
}

func (c *Controller) createStored(ctx context.Context, request Request, kind events.Kind, given spec.Header, body any) (projections.Listing, error) {
	return c.create(request, kind, given, func(identity events.Stream, header spec.Header) (projections.Listing, error) {
		encoded, err := json.Marshal(storedManifest{header, body})
		if err != nil || request.DryRun || request.Lint {
			return c.preview(identity, header, encoded), err
		}
		return c.appendToTemplate(ctx, template.New(identity), request.Actor, events.TemplateCreated{Manifest: encoded})
	})
}

// UpdateTemplate stores a new version. If the manifest has a resourceVersion, it must be the latest.
func (c *Controller) UpdateTemplate(ctx context.Context, request Request, kind events.Kind, manifest *spec.WorkflowTemplate) (projections.Listing, error) {
	if _, err := c.check(ctx, request, spec.ManifestOf(kind, manifest)); err != nil {
		return projections.Listing{}, err
	}
	return c.updateStored(ctx, request, kind, manifest.Header, manifest.Spec)
}

func (c *Controller) updateStored(ctx context.Context, request Request, kind events.Kind, given spec.Header, body any) (projections.Listing, error) {
	meta := given.Metadata
	return c.editTemplate(ctx, request.Actor, kind, meta.Namespace, meta.Name, func(current projections.Listing) (events.Event, error) {
		if editedSince(meta.ResourceVersion, current.Version) {
			return nil, ErrModified
		}
		header := storedHeader(given, kind, current.Labels[spec.LabelCreator])
		encoded, err := json.Marshal(storedManifest{header, body})
		return events.TemplateUpdated{Manifest: encoded}, err
	})
}

func editedSince(resourceVersion string, lastEdit int) bool {
	seen, err := strconv.Atoi(resourceVersion)
	return resourceVersion != "" && (err != nil || seen < lastEdit)
}

// DeleteTemplate removes a stored template or a binding. Its history stays.
func (c *Controller) DeleteTemplate(ctx context.Context, actor string, kind events.Kind, namespace, name string) error {
	_, err := c.editTemplate(ctx, actor, kind, namespace, name, func(projections.Listing) (events.Event, error) {
		return events.TemplateDeleted{}, nil
	})
	return err
}

// listedTemplate needs no history, since a listing holds all of a template's state.
func listedTemplate(l projections.Listing) *template.State {
	return &template.State{Stream: l.Stream, Version: l.Version, Live: true, CreatedAt: l.CreatedAt, Manifest: l.Manifest}
}

func (c *Controller) editTemplate(
	ctx context.Context, actor string, kind events.Kind, namespace, name string, edit func(projections.Listing) (events.Event, error),
) (listing projections.Listing, err error) {
	err = untilNoConflict(ctx, func() error {
		current, err := c.FindLive(ctx, kind, namespace, name)
		if err != nil {
			return err
		}
		if err := checkLastEvent(ctx, c.Store, current.Stream.UID, current.Version); err != nil {
			return err
		}
		event, err := edit(current)
		if err != nil {
			return err
		}
		listing, err = c.appendToTemplate(ctx, listedTemplate(current), actor, event)
		return err
	})
	return listing, err
}

func (c *Controller) appendToTemplate(ctx context.Context, state *template.State, actor string, event events.Event) (projections.Listing, error) {
	change := Change{Stream: state.Stream, Expected: state.Version}
	journal := events.NewJournal(state.Version, c.Store.Now(), state.Apply)
	journal.EmitAs(actor, event)
	change.Records, change.Listing = journal.Records, projections.OfTemplate(state)
	return change.Listing, c.commit(ctx, change)
}
