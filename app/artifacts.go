package app

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/artifact"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Artifacts serves what workflows have read and written, and takes uploads. Package artifact says where it may go.
type Artifacts struct {
	guard     guard
	store     Store
	engine    *controller.Controller
	stores    ArtifactStores
	endpoints []string
	finder    finder
	folds     *folds
}

// ArtifactRequest names an artifact of a node. Without a name, the workflow is found by its UID, in any namespace unless
// one is given.
type ArtifactRequest struct {
	Ref
	Node, Artifact string
	Input          bool
	// Run counts from 1, and leaves out later runs: a retry uses a node's ID again.
	Run int
	// Path is within an artifact that is a folder. With a slash at its end, it is not looked for as a file.
	Path string
}

// Artifact is a file or a folder.
type Artifact struct {
	// Content is nil for a folder, and is otherwise to be closed. Size is negative if it is not known.
	Content io.ReadCloser
	Name    string
	Size    int64
	// Paths are the sorted ones under a folder. That of a folder ends in a slash, or is empty for the top.
	Paths []string
}

// Open gives a file, or else lists a folder.
func (a *Artifacts) Open(ctx context.Context, caller *Caller, request ArtifactRequest) (Artifact, error) {
	stream, err := a.findOwner(ctx, caller, request.Ref)
	if err != nil {
		return Artifact{}, err
	}
	var location events.Location
	var repository events.Repository
	err = a.folds.lend(ctx, stream, freshness{}, func(f *folded, _ share) (err error) {
		repository = f.run.Repository
		location, err = request.locate(f.run.Workflow)
		return err
	})
	if err != nil {
		return Artifact{}, about(stream.Kind, stream.Name, err)
	}
	place, err := a.reach(ctx, stream.Namespace, location, repository)
	if err != nil {
		return Artifact{}, err
	}
	if strings.HasSuffix(request.Path, "/") {
		return a.list(ctx, place)
	}
	content, size, err := a.stores.Open(ctx, place)
	if errors.Is(err, ErrNotFound) {
		return a.list(ctx, place)
	}
	if err != nil {
		return Artifact{}, storeError(err)
	}
	return Artifact{Content: content, Name: path.Base(cmp.Or(place.Key(), request.Artifact)), Size: size}, nil
}

func (a *Artifacts) findOwner(ctx context.Context, caller *Caller, ref Ref) (events.Stream, error) {
	const kind = events.KindWorkflow
	if ref.Namespace != "" || ref.Name != "" {
		if err := a.guard.require(ctx, caller, May("get", kind), ref); err != nil {
			return events.Stream{}, err
		}
	}
	if ref.Name != "" {
		listing, err := a.finder.find(ctx, kind, ref, false)
		return listing.Stream, err
	}
	listing, err := a.store.Get(ctx, ref.UID, false)
	stream := listing.Stream
	if err == nil && (stream.Kind != kind || cmp.Or(ref.Namespace, stream.Namespace) != stream.Namespace) {
		err = ErrNotFound
	}
	switch {
	case ref.Namespace != "":
		return stream, about(kind, ref.UID, err)
	case err != nil:
		return stream, a.guard.hideAbsence(ctx, caller, "get", about(kind, ref.UID, err))
	}
	return stream, a.guard.requireFound(ctx, caller, "get", stream.Namespace)
}

func (r ArtifactRequest) locate(run *history.Workflow) (events.Location, error) {
	node := r.findNode(run)
	if node == nil {
		return events.Location{}, notFound("workflow %q has no node %q", run.Stream.Name, r.Node)
	}
	direction, artifacts := "outputs", node.Outputs.Artifacts
	if r.Input {
		direction, artifacts = "inputs", node.InputArtifacts
	}
	// Its key may be a later workflow's by now.
	if !r.Input && slices.Contains(node.DeletedArtifacts, r.Artifact) {
		return events.Location{}, notFound("artifactGC has deleted %q", r.Artifact)
	}
	at := slices.IndexFunc(artifacts, func(a events.Artifact) bool { return a.Name == r.Artifact })
	if at < 0 {
		return events.Location{}, notFound("node %q has no artifact %q among its %s", r.Node, r.Artifact, direction)
	}
	location, within := artifacts[at].Location, strings.TrimSuffix(r.Path, "/")
	if within == "" {
		return location, nil
	}
	if !fs.ValidPath(within) || !IsText(within) || location.Key() == "" {
		return events.Location{}, Invalid("%q is not a path inside the artifact", within)
	}
	return location.WithKey(path.Join(location.Key(), within)), nil
}

// findNode gives the latest with the ID, or nil.
func (r ArtifactRequest) findNode(run *history.Workflow) *history.Node {
	var runs [][]*history.Node
	for _, earlier := range run.EarlierRuns {
		runs = append(runs, earlier.Nodes)
	}
	runs = append(runs, run.Nodes)
	for _, nodes := range slices.Backward(runs[:min(len(runs), cmp.Or(r.Run, len(runs)))]) {
		if at := slices.IndexFunc(nodes, func(n *history.Node) bool { return n.ID == r.Node }); at >= 0 {
			return nodes[at]
		}
	}
	return nil
}

func (a *Artifacts) list(ctx context.Context, place artifact.Place) (folder Artifact, _ error) {
	if key := place.Key(); key != "" {
		keys, err := a.stores.List(ctx, place)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return folder, storeError(err)
		}
		for _, found := range keys {
			folder.Paths = append(folder.Paths, strings.TrimPrefix(found, path.Clean(key)+"/"))
		}
		slices.Sort(folder.Paths)
	}
	if len(folder.Paths) == 0 {
		return folder, notFound("there is nothing at the key %q; it may have been deleted", place.Key())
	}
	return folder, nil
}

// UploadRequest names a WorkflowTemplate and its artifact argument. Open is called once those have been found.
type UploadRequest struct {
	Template Ref
	Artifact string
	Open     func() (name string, content io.Reader, err error)
}

// Upload stores a file where a run of the template can take it, and gives its key.
func (a *Artifacts) Upload(ctx context.Context, caller *Caller, request UploadRequest) (key string, _ error) {
	stored := request.Template
	if err := a.guard.require(ctx, caller, May("create", events.KindWorkflow), stored); err != nil {
		return "", err
	}
	if err := a.guard.requireOn(ctx, caller, "get", events.KindTemplate, stored); err != nil {
		return "", err
	}
	location, repository, err := a.engine.Repositories.StoreOfArgument(ctx, stored.Namespace, stored.Name, request.Artifact)
	if err != nil {
		return "", about(events.KindTemplate, stored.Name, err)
	}
	name, content, err := request.Open()
	if err != nil {
		return "", err
	}
	name = path.Base(strings.ReplaceAll(name, `\`, "/"))
	if name == "." || !fs.ValidPath(name) || !IsText(name) || len(name) > 255 {
		return "", Invalid("file: needs a file name of 1 to 255 bytes")
	}
	key = artifact.UploadKey(stored.Namespace, uuid.NewString(), name)
	place, err := a.reach(ctx, stored.Namespace, location.WithKey(key), repository)
	if err != nil {
		return "", err
	}
	if err := a.stores.Put(ctx, place, content); err != nil {
		return "", storeError(err)
	}
	return key, nil
}

func (a *Artifacts) reach(
	ctx context.Context, namespace string, at events.Location, repository events.Repository,
) (artifact.Place, error) {
	operator := artifact.Operator{Repository: a.engine.Policy.Repository, Endpoints: a.endpoints}
	return operator.Reach(namespace, at, repository, func(uid, name string) ([]string, error) {
		return a.ownersOf(ctx, uid, name)
	})
}

func (a *Artifacts) ownersOf(ctx context.Context, uid, name string) (namespaces []string, _ error) {
	query := projections.Query{Kind: events.KindWorkflow, Scope: projections.ScopeAll}
	switch {
	case uuid.Validate(uid) == nil:
		query.UID = uid
	case uid == "" && IsText(name):
		query.Name = name
	default:
		return nil, nil
	}
	found, err := a.store.List(ctx, query)
	for _, listing := range found {
		namespaces = append(namespaces, listing.Stream.Namespace)
	}
	return namespaces, err
}

// storeError shows the caller a store's own reason, which is about the caller's bucket and credentials.
func storeError(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return &Error{Code: CodeUnavailable, Message: "the artifact's store: " + err.Error(), cause: err}
}
