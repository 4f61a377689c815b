package app

import (
	"cmp"
	"context"
	"maps"
	"slices"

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

// SnapshotRequest names a workflow. It is given with all its nodes unless it has more than MostNodes.
type SnapshotRequest struct {
	Of        projections.Listing
	MostNodes int
}

// Snapshot is what an object shows of a workflow.
type Snapshot struct {
	Listing projections.Listing
	// Status has every node if HasAllNodes is set, and otherwise the Suspend nodes that wait.
	Status      projections.WorkflowStatus
	HasAllNodes bool
	// Questions has, by a waiting node's ID, the outputs that a user has yet to supply.
	Questions map[string][]spec.Parameter
	// Annotations are the manifest's, and Computed the values of those that have tags.
	Annotations, Computed map[string]string

	// These are the parts of the manifest that commands change.
	Suspended  bool
	Shutdown   string
	Deadline   *int64
	Parameters []spec.Parameter
	Retried    bool
}

// Snapshot is no older than the request's listing. It costs no read for a running workflow, which the controller has
// folded, and leaves all encoding until the workflow can move again.
func (m *Mirrors) Snapshot(ctx context.Context, caller *Caller, request SnapshotRequest) (taken Snapshot, _ error) {
	if err := m.authorize(ctx, caller); err != nil {
		return taken, err
	}
	err := m.engine.Workflows.View(ctx, request.Of, func(s *workflow.State) { taken = snapshotOf(s, request.MostNodes) })
	return taken, err
}

// snapshotOf shares nothing that the state will change.
func snapshotOf(s *workflow.State, mostNodes int) Snapshot {
	manifest := cmp.Or(s.Manifest, &spec.Workflow{})
	taken := Snapshot{
		Listing: projections.OfWorkflow(s, s.Version), HasAllNodes: len(s.Workflow.Nodes) <= mostNodes,
		Questions: map[string][]spec.Parameter{}, Annotations: manifest.Metadata.Annotations, Computed: s.Definition.Annotations,
		Suspended: s.Suspended, Shutdown: s.Shutdown, Deadline: manifest.Spec.ActiveDeadlineSeconds,
		Parameters: slices.Clone(manifest.Spec.Arguments.Parameters), Retried: len(s.EarlierRuns) > 0,
	}
	if taken.HasAllNodes {
		taken.Status = projections.StatusOf(s.Workflow)
	} else {
		taken.Status = projections.BriefStatusOf(s.Workflow)
	}
	taken.Status.ResourcesDuration, taken.Status.EarlierRuns = maps.Clone(taken.Status.ResourcesDuration), nil
	for id, n := range taken.Status.Nodes {
		if n.IsWaiting() && s.Halted == "" {
			taken.Questions[id] = s.Questions(n.Name)
		}
	}
	return taken
}

// RefusalRequest says why an object has not been taken in.
type RefusalRequest struct {
	Namespace string
	Refused   events.ObjectRefused
}

// Refuse records a refusal, unless the same one stands.
func (m *Mirrors) Refuse(ctx context.Context, caller *Caller, request RefusalRequest) error {
	if err := m.authorize(ctx, caller); err != nil {
		return err
	}
	return m.engine.Refusals().Record(ctx, caller.Name, request.Namespace, request.Refused)
}

// EndRefusal ends that of the object of a stream's name, if one stands.
func (m *Mirrors) EndRefusal(ctx context.Context, caller *Caller, name events.Stream) error {
	if err := m.authorize(ctx, caller); err != nil {
		return err
	}
	return m.engine.Refusals().End(ctx, caller.Name, name)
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
