package controller

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// ErrModified says that an update was made from a version that somebody has edited since.
var ErrModified = errors.New("the object has been modified; apply your changes to the latest version and try again")

// Templates stores WorkflowTemplates and ClusterWorkflowTemplates. Bindings keeps its own the same way.
type Templates struct {
	store     Store
	committer *committer
	catalog   *Catalog
	admission *admission
}

// storedManifest is a template or a binding, as its history holds it.
type storedManifest struct {
	spec.Header
	Spec any `json:"spec"`
}

// Create stores a WorkflowTemplate or a ClusterWorkflowTemplate.
func (t *Templates) Create(
	ctx context.Context, request Request, kind events.Kind, manifest *spec.WorkflowTemplate,
) (projections.Listing, error) {
	return t.create(ctx, request, kind, spec.ManifestOf(kind, manifest), storedManifest{manifest.Header, manifest.Spec})
}

// Update stores a new version. If the manifest has a resourceVersion, it must be the latest.
func (t *Templates) Update(
	ctx context.Context, request Request, kind events.Kind, manifest *spec.WorkflowTemplate,
) (projections.Listing, error) {
	return t.update(ctx, request, kind, spec.ManifestOf(kind, manifest), storedManifest{manifest.Header, manifest.Spec})
}

// Delete removes a stored template or a binding. Its history stays.
func (t *Templates) Delete(ctx context.Context, actor string, kind events.Kind, namespace, name string) error {
	_, err := t.edit(ctx, actor, kind, namespace, name, func(projections.Listing) (events.Event, error) {
		return events.TemplateDeleted{}, nil
	})
	return err
}

// DeleteListed is Delete for the very version that is listed. It gives ErrConflict if that is not the latest.
func (t *Templates) DeleteListed(ctx context.Context, actor string, l projections.Listing) error {
	tip, err := readTip(ctx, t.store, l.Stream.UID, l.Version)
	if err != nil {
		return err
	}
	_, err = t.append(ctx, listedTemplate(l), tip, actor, events.TemplateDeleted{})
	return err
}

func (t *Templates) create(
	ctx context.Context, request Request, kind events.Kind, checked spec.Manifest, given storedManifest,
) (projections.Listing, error) {
	if _, err := t.catalog.check(ctx, request, checked); err != nil {
		return projections.Listing{}, err
	}
	store := func(identity events.Stream, header spec.Header) (projections.Listing, error) {
		encoded, err := json.Marshal(storedManifest{header, given.Spec})
		if err != nil || request.DryRun || request.Lint {
			return t.admission.preview(identity, header, encoded), err
		}
		return t.append(ctx, template.New(identity), nil, request.Actor, events.TemplateCreated{Manifest: encoded})
	}
	return t.admission.create(request, kind, given.Header, store)
}

func (t *Templates) update(
	ctx context.Context, request Request, kind events.Kind, checked spec.Manifest, given storedManifest,
) (projections.Listing, error) {
	if _, err := t.catalog.check(ctx, request, checked); err != nil {
		return projections.Listing{}, err
	}
	meta := given.Metadata
	replace := func(current projections.Listing) (events.Event, error) {
		if editedSince(meta.ResourceVersion, current.Version-projections.FailuresOf(current).Unedited) {
			return nil, ErrModified
		}
		header := storedHeader(given.Header, kind, current.Labels[spec.LabelCreator])
		encoded, err := json.Marshal(storedManifest{header, given.Spec})
		return events.TemplateUpdated{Manifest: encoded}, err
	}
	return t.edit(ctx, request.Actor, kind, meta.Namespace, meta.Name, replace)
}

func editedSince(resourceVersion string, lastEdit int) bool {
	seen, err := strconv.Atoi(resourceVersion)
	return resourceVersion != "" && (err != nil || seen < lastEdit)
}

// listedTemplate needs no history, since a listing holds all of a template's state.
func listedTemplate(l projections.Listing) *template.State {
	return &template.State{
		Stream: l.Stream, Version: l.Version, Live: true, CreatedAt: l.CreatedAt, Manifest: l.Manifest,
		Failures: projections.FailuresOf(l),
	}
}

func (t *Templates) edit(
	ctx context.Context, actor string, kind events.Kind, namespace, name string,
	edit func(projections.Listing) (events.Event, error),
) (listing projections.Listing, err error) {
	err = untilNoConflict(ctx, func() error {
		current, err := t.catalog.FindLive(ctx, kind, namespace, name)
		if err != nil {
			return err
		}
		tip, err := readTip(ctx, t.store, current.Stream.UID, current.Version)
		if err != nil {
			return err
		}
		event, err := edit(current)
		if err != nil {
			return err
		}
		listing, err = t.append(ctx, listedTemplate(current), tip, actor, event)
		return err
	})
	return listing, err
}

func (t *Templates) append(
	ctx context.Context, state *template.State, tip *events.Tip, actor string, event events.Event,
) (projections.Listing, error) {
	change := Change{Stream: state.Stream, Expected: state.Version, Tip: tip}
	journal := events.NewJournal(state.Version, t.store.Now(), state.Apply)
	journal.EmitAs(actor, event)
	change.Records, change.Listing = journal.Records, projections.OfTemplate(state)
	return change.Listing, t.committer.commit(ctx, change)
}
