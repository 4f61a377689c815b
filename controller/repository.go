package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// notArchivingFor is how long a workflow without artifacts may start without reading its namespace's repository, and
// so how long it takes for `archiveLogs: true` there to reach every such workflow.
const notArchivingFor = 30 * time.Second

// Repositories finds the artifact repository that a workflow has.
type Repositories struct {
	cluster Cluster
	catalog *Catalog
	policy  Policy
	clock   clock
	// notArchiving has, for each namespace, when its default repository was last seen not to archive logs.
	notArchiving *lru.Cache[string, time.Time]
}

func newRepositories(cluster Cluster, catalog *Catalog, policy Policy, clock clock) *Repositories {
	notArchiving, _ := lru.New[string, time.Time](cachedStreams) // It fails only for a size below 1.
	return &Repositories{cluster: cluster, catalog: catalog, policy: policy, clock: clock, notArchiving: notArchiving}
}

func (r *Repositories) mayArchiveLogs(namespace string) bool {
	seenAt, seen := r.notArchiving.Peek(namespace)
	return !seen || r.clock.Now().Sub(seenAt) >= notArchivingFor
}

// read looks for one that a workflow names in its own namespace, and then in Wakeline's.
func (r *Repositories) read(ctx context.Context, e workflow.ReadRepository) (events.RepositoryRead, error) {
	askedAt := r.clock.Now()
	found, err := r.cluster.ConfigMap(ctx, e.Namespace, e.ConfigMap())
	read := e.Answer(found, r.policy.Repository)
	switch {
	case e.Ref == nil && err == nil && !read.Repository.ArchiveLogs:
		r.notArchiving.Add(e.Namespace, askedAt)
	case e.Ref == nil:
		r.notArchiving.Remove(e.Namespace)
	case err == nil && read.Problem != "" && r.policy.Namespace != "":
		found, err = r.cluster.ConfigMap(ctx, r.policy.Namespace, e.ConfigMap())
		if found != nil {
			read = e.Answer(found, r.policy.Repository)
		}
	}
	return read, err
}

// StoreOfArgument gives the store that a WorkflowTemplate's artifact argument is read from, and the repository
// that its workflows would have. A *workflow.Refusal says that it has no store with keys.
func (r *Repositories) StoreOfArgument(
	ctx context.Context, namespace, name, artifact string,
) (events.Location, events.Repository, error) {
	refuse := func(format string, args ...any) (events.Location, events.Repository, error) {
		return events.Location{}, events.Repository{}, &workflow.Refusal{Reason: fmt.Sprintf(format, args...)}
	}
	listing, err := r.catalog.FindLive(ctx, events.KindTemplate, namespace, name)
	if err != nil {
		return events.Location{}, events.Repository{}, err
	}
	var stored spec.WorkflowTemplate
	if err := json.Unmarshal(listing.Manifest, &stored); err != nil {
		return events.Location{}, events.Repository{}, fmt.Errorf("read WorkflowTemplate %q: %w", name, err)
	}
	argument, ref := stored.Spec.Arguments.FindArtifact(artifact), stored.Spec.ArtifactRepositoryRef
	if argument == nil {
		return refuse("WorkflowTemplate %q has no artifact %q among its arguments", name, artifact)
	}
	if defaults := r.policy.Defaults; defaults != nil {
		ref = cmp.Or(ref, defaults.Spec.ArtifactRepositoryRef)
	}
	read, err := r.read(ctx, workflow.ReadRepository{Namespace: namespace, Ref: ref})
	switch own := argument.Declared(); {
	case own.InBucket() && !own.IsKeyOnly():
		return own, read.Repository, err
	case err == nil && read.Repository.IsZero():
		problem := cmp.Or(read.Problem, "there is no artifact repository")
		return refuse("artifact %q has no bucket of its own, and %s", artifact, problem)
	}
	return read.Repository.Location, read.Repository, err
}
