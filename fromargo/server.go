// Package fromargo moves a team over from Argo Workflows: it reads Argo's server and its controller's
// ConfigMap, says where Wakeline differs on a manifest, and copies objects through Wakeline's API.
package fromargo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const (
	pageSize    = 100
	callTimeout = 2 * time.Minute
	callTries   = 4
	// runFields are what a list shows of each run, so that a page is small whatever the runs are.
	runFields = "metadata.continue,items.metadata.name,items.metadata.namespace,items.metadata.uid,items.metadata.labels," +
		"items.status.phase,items.status.finishedAt"
)

// StoredKinds are in an order in which they can be created.
var StoredKinds = []events.Kind{events.KindClusterTemplate, events.KindTemplate, events.KindBinding, events.KindCron}

// Server is Argo's, and is only read. Without a namespace, it is read across all.
type Server struct{ client.Client }

// call repeats a request that got no answer or met a rate limit. Each that it is given can be repeated.
func call[Answer any](
	ctx context.Context, c *client.Client, method, route string, query url.Values, body any,
) (Answer, error) {
	return backoff.Retry(ctx, func() (Answer, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		answer, err := client.Call[Answer](ctx, c, method, route, query, body)
		if err != nil && !IsOutage(err) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithMaxTries(callTries))
}

// IsOutage reports whether an error is about the server, and not about one object.
func IsOutage(err error) bool {
	_, unreachable := errors.AsType[client.UnreachableError](err)
	return unreachable
}

// Stored gives every object of one of the StoredKinds.
func (s *Server) Stored(ctx context.Context, kind events.Kind) iter.Seq2[json.RawMessage, error] {
	return list[json.RawMessage](ctx, s, kind, "")
}

// Runs gives the identity, the labels, the phase and the end of each run: live or archived. Its labels do not say which.
func (s *Server) Runs(ctx context.Context) iter.Seq2[workflow.ArgoRun, error] {
	return list[workflow.ArgoRun](ctx, s, events.KindWorkflow, runFields)
}

func list[Item any](ctx context.Context, s *Server, kind events.Kind, fields string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for token, read := "", 0; ; {
			query := url.Values{"listOptions.limit": {strconv.Itoa(pageSize)}, "listOptions.continue": {token},
				"fields": {fields}}
			page, err := call[struct {
				Metadata struct{ Continue string }
				Items    []Item
			}](ctx, &s.Client, http.MethodGet, s.Route(kind), query, nil)
			if err == nil && token != "" && page.Metadata.Continue == token {
				err = errors.New("the server gives one page again and again")
			}
			if err != nil {
				yield(*new(Item), fmt.Errorf("list Argo's %ss: %w", kind, err))
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			// Argo asks only its archive whether there are more runs, so a full page may lack its token, which is an offset.
			token, read = page.Metadata.Continue, read+len(page.Items)
			if token == "" && kind == events.KindWorkflow && len(page.Items) == pageSize {
				token = strconv.Itoa(read)
			}
			if token == "" {
				return
			}
		}
	}
}

// Run gives the whole of a listed run, with the nodes that the server has expanded.
func (s *Server) Run(ctx context.Context, listed workflow.ArgoRun) (*workflow.ArgoRun, error) {
	meta := listed.Metadata
	route := wire.Collection(events.KindWorkflow, url.PathEscape(meta.Namespace)) + "/" + url.PathEscape(meta.Name)
	run, err := call[workflow.ArgoRun](ctx, &s.Client, http.MethodGet, route, url.Values{"uid": {string(meta.UID)}}, nil)
	// Older servers go by the name alone.
	if client.HasCode(err, wire.CodeNotFound) || (err == nil && run.Metadata.UID != meta.UID) {
		route = "/api/v1/archived-workflows/" + url.PathEscape(string(meta.UID))
		run, err = call[workflow.ArgoRun](ctx, &s.Client, http.MethodGet, route,
			url.Values{"namespace": {meta.Namespace}}, nil)
		run.Metadata.Labels = archived(run.Metadata.Labels)
	}
	if err != nil {
		return nil, fmt.Errorf("read it from Argo: %w", err)
	}
	return &run, nil
}
