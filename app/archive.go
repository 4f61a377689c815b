package app

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Archive serves every finished workflow, live or removed, as Argo does with its archive on.
//
// A Ref's UID finds a workflow in any namespace, since Argo's clients send their default one along with it. With a name
// beside something that is no UID, the name counts.
type Archive struct {
	guard    guard
	store    Store
	renderer renderer
	starter  starter
}

// ArchiveRequest selects among finished workflows. Its field selector may name the namespace.
type ArchiveRequest struct {
	ListRequest
	NamePrefix string
}

func (a *Archive) authorize(ctx context.Context, caller *Caller, request *ArchiveRequest) error {
	query := &request.Query
	query.Kind, query.Scope = events.KindWorkflow, projections.ScopeAll
	query.Phases = []events.Phase{events.Succeeded, events.Failed, events.Error}
	if err := request.narrow(); err != nil {
		return err
	}
	if request.NamePrefix != "" {
		if err := request.filterName(request.NamePrefix, cmp.Or(request.NameFilter, "Prefix")); err != nil {
			return err
		}
	}
	return a.guard.require(ctx, caller, May("list", query.Kind), Ref{Namespace: query.Namespace, Name: request.NamePrefix})
}

// List reads no history unless the fields ask for one: Argo's archive lists no nodes either.
func (a *Archive) List(ctx context.Context, caller *Caller, request ArchiveRequest) (metav1.ListMeta, error) {
	if err := a.authorize(ctx, caller, &request); err != nil {
		return metav1.ListMeta{}, err
	}
	selected, _ := request.Fields.under("items")
	listingsOnly := request.Fields.paths == nil
	request.Query.WithManifest = listingsOnly || needsManifest(events.KindWorkflow, selected)
	return request.send(ctx, a.renderer.reads, func(listing projections.Listing) (shown, error) {
		if listingsOnly {
			return a.renderer.reads.showListing(ctx, listing, Fields{})
		}
		return a.renderer.amongMany(ctx, listing, selected)
	})
}

// LabelKeys gives those of the namespace's workflows.
func (a *Archive) LabelKeys(ctx context.Context, caller *Caller, request ArchiveRequest) ([]string, error) {
	if err := a.authorize(ctx, caller, &request); err != nil {
		return nil, err
	}
	return a.store.LabelKeys(ctx, request.Query.Namespace)
}

// LabelValues gives those of the one label that the request's selector names.
func (a *Archive) LabelValues(ctx context.Context, caller *Caller, request ArchiveRequest) ([]string, error) {
	if err := a.authorize(ctx, caller, &request); err != nil {
		return nil, err
	}
	selector := request.Query.Labels
	if len(selector) != 1 || selector[0].Operator() != selection.Exists {
		return nil, Invalid("listOptions.labelSelector: must be the key of one label")
	}
	return a.store.LabelValues(ctx, request.Query.Namespace, selector[0].Key())
}

// find gives the workflow only to a caller who may use all the verbs on it.
func (a *Archive) find(ctx context.Context, caller *Caller, ref Ref, verbs ...string) (projections.Listing, error) {
	find := a.findByUID
	if uuid.Validate(ref.UID) != nil && ref.Name != "" {
		find = a.findByName
	}
	listing, err := find(ctx, caller, ref, verbs[len(verbs)-1])
	if err != nil {
		return projections.Listing{}, err
	}
	for _, verb := range verbs {
		if err := a.guard.requireFound(ctx, caller, verb, listing.Stream.Namespace); err != nil {
			return projections.Listing{}, err
		}
	}
	return listing, nil
}

func (a *Archive) findByUID(ctx context.Context, caller *Caller, ref Ref, verb string) (projections.Listing, error) {
	listing, err := ifArchived(a.store.Get(ctx, ref.UID, true))
	return listing, a.guard.hideAbsence(ctx, caller, verb, about(events.KindWorkflow, ref.UID, err))
}

func (a *Archive) findByName(ctx context.Context, caller *Caller, ref Ref, _ string) (projections.Listing, error) {
	if err := a.guard.requireFound(ctx, caller, "get", ref.Namespace); err != nil {
		return projections.Listing{}, err
	}
	if !IsText(ref.Name) {
		return projections.Listing{}, about(events.KindWorkflow, ref.Name, ErrNotFound)
	}
	listing, err := ifArchived(a.store.Find(ctx, events.KindWorkflow, ref.Namespace, ref.Name, true))
	return listing, about(events.KindWorkflow, ref.Name, err)
}

func ifArchived(listing projections.Listing, err error) (projections.Listing, error) {
	if err == nil && (listing.Stream.Kind != events.KindWorkflow || !listing.Phase.Finished()) {
		return projections.Listing{}, ErrNotFound
	}
	return listing, err
}

// Get gives one workflow, as JSON that must not be changed.
func (a *Archive) Get(ctx context.Context, caller *Caller, request GetRequest) (json.RawMessage, error) {
	listing, err := a.find(ctx, caller, request.Ref, "get")
	if err != nil {
		return nil, err
	}
	return a.renderer.one(ctx, listing, request.Fields)
}

// Locate says which workflow a UID stands for.
func (a *Archive) Locate(ctx context.Context, caller *Caller, ref Ref) (events.Stream, error) {
	listing, err := a.find(ctx, caller, ref, "get")
	return listing.Stream, err
}

// Delete refuses, so that a script which tidies Argo's archive cannot erase an audit trail.
func (a *Archive) Delete(ctx context.Context, caller *Caller, ref Ref) error {
	listing, err := a.find(ctx, caller, ref, "delete")
	if err != nil {
		return err
	}
	return Errorf(CodePrecondition, "the archive is the history of %s, "+
		"which is removed only by `wakeline purge` or by the configured retention", listing.Stream.Name)
}

// Resubmit starts a copy of a workflow.
func (a *Archive) Resubmit(ctx context.Context, caller *Caller, request ResubmitRequest) (Written, error) {
	listing, err := a.find(ctx, caller, request.Ref, "get", "create")
	if err != nil {
		return Written{}, err
	}
	return a.starter.copy(ctx, caller, listing.Stream, request.Key, request.options())
}

// ArchiveRetryRequest names a removed workflow. Parameters are NAME=VALUE.
type ArchiveRetryRequest struct {
	Ref
	RestartSuccessful bool
	NodeSelector      string
	Parameters        []string
	Key               Key
}

// Retry makes a new workflow of the old name, which takes over the results of the steps that succeeded.
func (a *Archive) Retry(ctx context.Context, caller *Caller, request ArchiveRetryRequest) (Written, error) {
	listing, err := a.find(ctx, caller, request.Ref, "get", "create")
	name := listing.Stream.Name
	switch {
	case err != nil:
		return Written{}, err
	case listing.Live:
		return Written{}, Errorf(CodeExists, "the workflow has not been removed: use `argo retry %s`", name)
	case request.RestartSuccessful || request.NodeSelector != "":
		return Written{}, Invalid("restartSuccessful, nodeFieldSelector: not supported for a removed workflow; " +
			"resubmit it to run every step again")
	case !listing.Phase.Unsuccessful():
		return Written{}, Invalid("workflow must be Failed or in Error to retry, and is %s", listing.Phase)
	}
	options := controller.ResubmitOptions{Memoized: true, Parameters: request.Parameters, Name: name}
	return a.starter.copy(ctx, caller, listing.Stream, request.Key, options)
}
