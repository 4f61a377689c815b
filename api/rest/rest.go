// Package rest serves Argo's REST routes and Wakeline's own. A handler reads a request, calls one use case, and writes
// its answer.
package rest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Mount adds the routes.
func Mount(routes *web.Routes, useCases *app.App, version wire.Version, metrics http.Handler) {
	serviceRoutes{useCases.Service, version, metrics}.mount(routes)
	objectRoutes{useCases.Objects, useCases.Histories}.mount(routes)
	manifestRoutes{useCases.Manifests}.mount(routes)
	submissionRoutes{useCases.Submissions}.mount(routes)
	workflowRoutes{useCases.Workflows}.mount(routes)
	cronRoutes{useCases.Crons}.mount(routes)
	notifierRoutes{useCases.Notifiers}.mount(routes)
	historyRoutes{useCases.Histories}.mount(routes)
	archiveRoutes{useCases.Archive}.mount(routes)
	watchRoutes{useCases.Watches, useCases.Logs}.mount(routes)
	artifactRoutes{useCases.Artifacts}.mount(routes)
	lockRoutes{useCases.Locks}.mount(routes)
	auditRoutes{useCases.Audit}.mount(routes)
	usageRoutes{useCases.Usage}.mount(routes)
	mountArgoEvents(routes)
}

// collection is the pattern of a kind's objects, and member that of one of them.
func collection(kind events.Kind) string { return wire.Collection(kind, "{namespace}") }
func member(kind events.Kind) string     { return collection(kind) + "/{name}" }

// allAndOne are what follows a route that serves all namespaces, or one.
var allAndOne = []string{"", "{namespace}"}

// decodeBody reads a JSON body, which may be left out. An unknown field is a fault.
func decodeBody(c *web.Call, into any) error {
	body, err := c.ReadBody(spec.MaxManifestBytes)
	if err != nil || len(body) == 0 {
		return err
	}
	return spec.DecodeJSON(body, into).Err()
}

// write serves a route that takes a body, and shows the object that it has written.
func write[Body any](act func(*web.Call, Body) (app.Written, error)) web.Handler {
	return web.JSON(func(c *web.Call) (json.RawMessage, error) {
		var body Body
		if err := decodeBody(c, &body); err != nil {
			return nil, err
		}
		return shown(act(c, body))
	})
}

func shown(written app.Written, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return written.Object()
}

// keyOf is for a request whose body has been read. What it says of the request is stored as a hash, and must not change.
func keyOf(c *web.Call) app.Key {
	query := c.URL.Query()
	key := app.Key{Value: cmp.Or(c.Header.Get(wire.KeyHeader), query.Get(wire.KeyParameter))}
	if key.Value != "" {
		body, _ := c.ReadBody(spec.MaxManifestBytes) // It is in memory by now.
		key.Request = fmt.Appendf(nil, "%q %q %s", c.URL.Path, query.Get("uid"), body)
	}
	return key
}

// abortUnless keeps half an answer from passing for a whole one.
func abortUnless(whole bool) {
	if !whole {
		panic(http.ErrAbortHandler)
	}
}
