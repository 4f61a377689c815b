package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// quietFor is how long a workflow without artifacts may start without reading its namespace's repository, and
// so how long it takes for `archiveLogs: true` there to reach every such workflow.
const quietFor = 30 * time.Second

func (c *Controller) isQuiet(namespace string) bool {
	seenAt, seen := c.quiet.Get(namespace)
	return seen && c.Store.Now().Sub(seenAt) < quietFor
}

// readRepository looks for one that a workflow names in its own namespace, and then in Wakeline's.
func (c *Controller) readRepository(ctx context.Context, e workflow.ReadRepository) (events.RepositoryRead, error) {
	askedAt := c.Store.Now()
	found, err := c.Cluster.ConfigMap(ctx, e.Namespace, e.ConfigMap())
	read := e.Answer(found, c.Policy.Repository)
	if own := c.Policy.Namespace; err == nil && e.Ref != nil && read.Problem != "" && own != "" {
		if found, err = c.Cluster.ConfigMap(ctx, own, e.ConfigMap()); found != nil {
			read = e.Answer(found, c.Policy.Repository)
		}
	}
	if e.Ref == nil && err == nil && !read.Repository.ArchiveLogs {
		c.quiet.Add(e.Namespace, askedAt)
	} else if e.Ref == nil {
		c.quiet.Remove(e.Namespace)
	}
	return read, err
}

// StoreOfArgument gives the store that a WorkflowTemplate's artifact argument is read from, and the repository
// that its workflows would have. A *workflow.Refusal says that it has no store with keys.
func (c *Controller) StoreOfArgument(ctx context.Context, namespace, name, artifact string) (events.Location, events.Repository, error) {
	refuse := func(format string, args ...any) (events.Location, events.Repository, error) {
		return events.Location{}, events.Repository{}, &workflow.Refusal{Reason: fmt.Sprintf(format, args...)}
	}
	listing, err := c.FindLive(ctx, events.KindTemplate, namespace, name)
	var stored spec.WorkflowTemplate
	if err = cmp.Or(err, json.Unmarshal(listing.Manifest, &stored)); err != nil {
		return events.Location{}, events.Repository{}, err
	}
	argument, ref := stored.Spec.Arguments.FindArtifact(artifact), stored.Spec.ArtifactRepositoryRef
	if argument == nil {
		return refuse("WorkflowTemplate %q has no artifact %q among its arguments", name, artifact)
	}
	if defaults := c.Policy.Defaults; defaults != nil {
		ref = cmp.Or(ref, defaults.Spec.ArtifactRepositoryRef)
	}
	read, err := c.readRepository(ctx, workflow.ReadRepository{Namespace: namespace, Ref: ref})
	switch own := argument.S3; {
	case own != nil && own.Endpoint != "":
		return events.Location{S3: own}, read.Repository, err
	case err == nil && read.Repository.IsZero():
		return refuse("artifact %q has no bucket of its own, and %s", artifact, cmp.Or(read.Problem, "there is no artifact repository"))
	}
	return read.Repository.Location, read.Repository, err
}
