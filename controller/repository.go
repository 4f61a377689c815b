package controller

import (
	"context"
	"time"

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
