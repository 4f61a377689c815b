// Package web has what the HTTP front doors share: the table of routes, credentials, and the reading and writing of
// JSON.
package web

import (
	"net/http"
	"net/netip"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/projections"
)

// Options say how the service is reached.
type Options struct {
	// BasePath is what an ingress puts before every route: empty, or as in /wakeline.
	BasePath string
	// TrustedProxies are believed about whom they forward for.
	TrustedProxies []netip.Prefix
	Additions      projections.Additions
	Log            zerolog.Logger
}

// Handler serves a route. An error that it gives before it has written anything is the answer.
type Handler func(*Call) error

// Credential is what a route takes from its caller.
type Credential int

// The credentials. Which rights a caller needs is for each use case to say.
const (
	// TokenOrSession is the default.
	TokenOrSession Credential = iota
	// OrSignature also takes a Git host's signature.
	OrSignature
	// None is for the routes that need no credential, or check one of their own.
	None
)

// Route is one line of the table.
type Route struct {
	Method, Pattern string
	Takes           Credential
	// Doc is set on Wakeline's own routes. Argo describes the others.
	Doc *Doc
}

// Doc describes a route. Body and Answer are values of the types that it takes and gives.
type Doc struct {
	Summary string
	// Needs is the right that its use case asks for, if any.
	Needs        app.Right
	Body, Answer any
	// Query has what each parameter means.
	Query map[string]string
	// ContentType is that of an answer which is not one JSON value. Answer is then the type of each of its lines, if it
	// has one.
	ContentType string
}

// Describe puts the route in the OpenAPI document.
func (r *Route) Describe(doc Doc) { r.Doc = &doc }

// Routes is the table that the router and the OpenAPI document are both made from.
type Routes struct {
	Mux     chi.Router
	root    *chi.Mux
	all     *[]*Route
	takes   Credential
	gate    gate
	service *app.Service
	refuse  func(*Call, *app.Error)
}

// NewRoutes has no route yet.
func NewRoutes(useCases *app.App, options Options) *Routes {
	root := chi.NewRouter()
	t := &Routes{
		Mux: root, root: root, all: new([]*Route), service: useCases.Service, refuse: refuseInKind,
		gate: gate{useCases.Callers, useCases.Sessions, options},
	}
	t.Mux.Use(logRequests(options.Log), t.recoverPanics, stripBasePath(options.BasePath, t.Mux), limitBodies)
	noRoute := t.Taking(None).serve(refuseUnknown)
	t.Mux.NotFound(noRoute)
	t.Mux.MethodNotAllowed(noRoute)
	return t
}

// ShowUnknown has a handler answer a browser that has gone to an address outside the API at which nothing is served.
func (t *Routes) ShowUnknown(show Handler) {
	t.root.NotFound(t.Taking(None).With(refuseInKind).serve(func(c *Call) error {
		wantsPage := c.Method == http.MethodGet && strings.Contains(c.Header.Get("Accept"), "text/html")
		if wantsPage && !strings.Contains(c.URL.Path, "/api/") {
			return show(c)
		}
		return refuseUnknown(c)
	}))
}

// Serves reports whether a GET of the path has a route.
func (t *Routes) Serves(path string) bool {
	return strings.HasPrefix(path, "/") && t.root.Match(chi.NewRouteContext(), http.MethodGet, path)
}

// All gives the routes so far.
func (t *Routes) All() []*Route { return *t.all }

// Taking gives the same table, for adding routes that take another credential.
func (t Routes) Taking(credential Credential) *Routes {
	t.takes = credential
	return &t
}

// With gives the same table, for adding routes that show their errors another way and have more middleware.
func (t Routes) With(refuse func(*Call, *app.Error), more ...func(http.Handler) http.Handler) *Routes {
	t.refuse, t.Mux = refuse, t.Mux.With(more...)
	return &t
}

// Get adds a route.
func (t *Routes) Get(pattern string, h Handler) *Route { return t.add(http.MethodGet, pattern, h) }

// Post adds a route.
func (t *Routes) Post(pattern string, h Handler) *Route { return t.add(http.MethodPost, pattern, h) }

// Put adds a route.
func (t *Routes) Put(pattern string, h Handler) *Route { return t.add(http.MethodPut, pattern, h) }

// Delete adds a route.
func (t *Routes) Delete(pattern string, h Handler) *Route {
	return t.add(http.MethodDelete, pattern, h)
}

func (t *Routes) add(method, pattern string, handler Handler) *Route {
	added := &Route{Method: method, Pattern: pattern, Takes: t.takes}
	*t.all = append(*t.all, added)
	t.Mux.Method(method, pattern, t.serve(handler))
	return added
}

func (t *Routes) newCall(w http.ResponseWriter, r *http.Request) *Call {
	return &Call{Request: r, W: w, Caller: &app.Caller{}, service: t.service, options: t.gate.options}
}

func (t *Routes) serve(handler Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		call := t.newCall(w, r)
		run := handler
		if t.takes != None {
			run = func(call *Call) error { return t.gate.admit(call, t.takes, handler) }
		}
		if err := run(call); err != nil {
			t.refuse(call, call.Public(err))
		}
	}
}

// ErrNoRoute is the answer to an address that nothing is served at.
var ErrNoRoute = app.Errorf(app.CodeNotFound, "Wakeline has no such route")

// ErrArgoEvents is the answer to a request for the objects of another product, which Argo's server manages.
var ErrArgoEvents = app.Errorf(app.CodeUnimplemented, "sensors and event sources are not supported by Wakeline: "+
	"they belong to Argo Events, and kubectl manages them")

func refuseUnknown(c *Call) error {
	if c.IsGRPC() {
		return app.Errorf(app.CodeUnimplemented, "Wakeline has no such method")
	}
	return ErrNoRoute
}
