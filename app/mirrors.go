package app

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

type (
	// Mirror ties a stream to the Kubernetes object of its name.
	Mirror = controller.Mirror
	// Agreed is what an object said when it and its stream last said the same.
	Agreed = controller.Agreed
	// Commit is one stream's part of a commit.
	Commit = controller.Change
)

// Mirrors is what keeping Kubernetes objects and streams in step takes, beyond what any user may ask for. It needs the
// verb "mirror" across all namespaces.
type Mirrors struct {
	guard  guard
	store  Store
	engine *controller.Controller
}

func (m *Mirrors) authorize(ctx context.Context, caller *Caller) error {
	return m.guard.require(ctx, caller, May("mirror", events.KindWorkflow), Ref{})
}

// Scope is where this installation's pods run: under which instance ID, and in which namespaces, if not in all.
func (m *Mirrors) Scope() (instanceID string, namespaces []string) {
	return m.engine.PodSettings.InstanceID, m.engine.PodSettings.Namespaces
}

// Shards gives this replica's, and a channel that closes when they change.
func (m *Mirrors) Shards() (events.Shards, <-chan struct{}) { return m.engine.Lease.Shards() }

// Of gives the mirror of a stream's name, which is zero if there is none.
func (m *Mirrors) Of(ctx context.Context, caller *Caller, name events.Stream) (Mirror, error) {
	if err := m.authorize(ctx, caller); err != nil {
		return Mirror{}, err
	}
	return m.store.Mirror(ctx, name.Kind, name.Namespace, name.Name)
}

// All gives every mirror of a kind.
func (m *Mirrors) All(ctx context.Context, caller *Caller, kind events.Kind) ([]Mirror, error) {
	if err := m.authorize(ctx, caller); err != nil {
		return nil, err
	}
	return m.store.Mirrors(ctx, kind)
}

// Save gives ErrConflict unless the mirror's revision is the stored one.
func (m *Mirrors) Save(ctx context.Context, caller *Caller, mirror Mirror) (revision int, _ error) {
	if err := m.authorize(ctx, caller); err != nil {
		return 0, err
	}
	return m.store.SaveMirror(ctx, mirror)
}

// Drop undoes Save.
func (m *Mirrors) Drop(ctx context.Context, caller *Caller, mirror Mirror) error {
	if err := m.authorize(ctx, caller); err != nil {
		return err
	}
	return m.store.DropMirror(ctx, mirror)
}

// ListingRequest finds a stream by its UID alone, or without one by its name.
type ListingRequest struct {
	Stream       events.Stream
	WithManifest bool
}

// Listing gives a stream's, live or removed, or ErrNotFound.
func (m *Mirrors) Listing(ctx context.Context, caller *Caller, request ListingRequest) (projections.Listing, error) {
	if err := m.authorize(ctx, caller); err != nil {
		return projections.Listing{}, err
	}
	stream := request.Stream
	if stream.UID != "" {
		return m.store.Get(ctx, stream.UID, request.WithManifest)
	}
	return m.store.Find(ctx, stream.Kind, stream.Namespace, stream.Name, request.WithManifest)
}

// Listings gives a page of them.
func (m *Mirrors) Listings(ctx context.Context, caller *Caller, query projections.Query) ([]projections.Listing, error) {
	if err := m.authorize(ctx, caller); err != nil {
		return nil, err
	}
	return m.store.List(ctx, query)
}

// BriefRequest names a workflow, and bounds the waiting nodes that are shown of it. 0 is no bound.
type BriefRequest struct {
	Of        projections.Listing
	MostNodes int
}

// Brief is a workflow with only those of its nodes that wait for somebody, and the commands that it has had.
type Brief struct {
	Listing   projections.Listing
	Status    projections.WorkflowStatus
	Suspended bool
	Shutdown  string
}

// Brief is no older than the request's listing. It costs no read for a running workflow, which the controller has folded.
func (m *Mirrors) Brief(ctx context.Context, caller *Caller, request BriefRequest) (brief Brief, _ error) {
	if err := m.authorize(ctx, caller); err != nil {
		return brief, err
	}
	var status []byte
	var unencoded error
	err := m.engine.Workflows.View(ctx, request.Of, func(s *workflow.State) {
		brief = Brief{Listing: projections.OfWorkflow(s, s.Version), Suspended: s.Suspended, Shutdown: s.Shutdown}
		// The copy shares nothing with the state.
		status, unencoded = json.Marshal(projections.BriefStatusOf(s.Workflow, cmp.Or(request.MostNodes, len(s.Nodes))))
	})
	if err := cmp.Or(err, unencoded); err != nil {
		return brief, err
	}
	err = json.Unmarshal(status, &brief.Status)
	return brief, err
}

// Warnings gives those that a manifest would be stored with now.
func (m *Mirrors) Warnings(ctx context.Context, caller *Caller, manifest spec.Manifest) (spec.Faults, error) {
	if err := m.authorize(ctx, caller); err != nil {
		return nil, err
	}
	return m.engine.Catalog.Warnings(ctx, manifest)
}

// ReferencesRequest has Before called ahead of reading each stored template that a run of the spec needs.
type ReferencesRequest struct {
	Namespace string
	Runs      *spec.WorkflowSpec
	Before    func(events.Origin) error
}

// EachReference reports whether all of those templates exist.
func (m *Mirrors) EachReference(ctx context.Context, caller *Caller, request ReferencesRequest) (bool, error) {
	if err := m.authorize(ctx, caller); err != nil {
		return false, err
	}
	return m.engine.Catalog.EachReference(ctx, request.Namespace, request.Runs, request.Before)
}
