package client

import (
	"context"
	"net/http"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// TestNotifier has a notifier send a sample. If its receiver does not take that, the answer says why, and there is no error.
func (c *Client) TestNotifier(ctx context.Context, name string) (projections.NotifierTest, error) {
	return Call[projections.NotifierTest](ctx, c, http.MethodPost, c.Route(events.KindNotifier, name, "test"), nil, nil)
}
