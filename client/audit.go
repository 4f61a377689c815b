package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Audit gives a page of the events in the client's namespace, or in all if that is empty.
func (c *Client) Audit(ctx context.Context, query url.Values) (projections.AuditPage, error) {
	return Call[projections.AuditPage](ctx, c, http.MethodGet, "/api/v1/audit/"+url.PathEscape(c.Namespace), query, nil)
}

// Purge removes a deleted workflow's history for good. Without a uid it is the newest of that name.
func (c *Client) Purge(ctx context.Context, name, uid, reason string) (events.WorkflowPurged, error) {
	route := c.Route(events.KindWorkflow, name, "purge")
	return Call[events.WorkflowPurged](ctx, c, http.MethodPost, route, url.Values{"uid": {uid}}, wire.PurgeRequest{Reason: reason})
}
