package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/wakeline/wakeline/projections"
)

// Usage says what the workflows of the client's namespace have requested, or those of all if that is empty. The query
// may have since, until, by, labelSelector and limit.
func (c *Client) Usage(ctx context.Context, query url.Values) (projections.UsageReport, error) {
	return Call[projections.UsageReport](ctx, c, http.MethodGet, "/api/v1/usage/"+url.PathEscape(c.Namespace), query, nil)
}
