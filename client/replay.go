package client

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// GetAt gives an object as it stood at a moment.
func (c *Client) GetAt(ctx context.Context, kind events.Kind, name string, at projections.Moment) (Object, error) {
	return Call[Object](ctx, c, http.MethodGet, c.Route(kind, name), url.Values{"at": {at.String()}}, nil)
}

func (c *Client) runRoute(run wire.RunRef, element string) string {
	within := *c
	within.Namespace = run.Namespace
	return within.Route(events.KindWorkflow, run.Name, element)
}

// Export opens a workflow's history as a file, up to a time unless that is zero. The UID may be empty.
func (c *Client) Export(ctx context.Context, run wire.RunRef, until time.Time) (io.ReadCloser, error) {
	query := url.Values{"uid": {run.UID}, "at": {projections.Moment{Time: until}.String()}}
	response, err := c.send(ctx, http.MethodGet, c.runRoute(run, "export"), query, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Diff compares two workflows. Their UIDs may be empty.
func (c *Client) Diff(ctx context.Context, a, b wire.RunRef) (projections.Diff, error) {
	query := url.Values{"uid": {a.UID}, "other": {b.Name}, "otherNamespace": {b.Namespace}, "otherUid": {b.UID}}
	return Call[projections.Diff](ctx, c, http.MethodGet, c.runRoute(a, "diff"), query, nil)
}

// Runs gives the workflows that a query selects, removed ones too. Without a Namespace it looks in all.
func (c *Client) Runs(ctx context.Context, selection url.Values) (runs []wire.RunRef, err error) {
	query := url.Values{}
	maps.Copy(query, selection)
	for {
		page, err := Call[wire.List[wire.RunRef]](ctx, c, http.MethodGet, wire.RunsRoute+url.PathEscape(c.Namespace), query, nil)
		runs = append(runs, page.Items...)
		if err != nil || page.Metadata.Continue == "" {
			return runs, err
		}
		query.Set("continue", page.Metadata.Continue)
	}
}
