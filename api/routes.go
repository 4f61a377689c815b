package api

import (
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/wakeline/wakeline/events"
)

// routes is the table that the router, the access check and the OpenAPI document are all made from. A route
// cannot be added without saying what it needs.
type routes struct {
	server *Server
	mux    chi.Router
	all    []*route
}

type route struct {
	method, pattern string
	needs           Permission
	// doc is set on Wakeline's own routes. Argo describes the others.
	doc *doc
}

// doc describes a route. Body and Answer are values of the types that it takes and gives.
type doc struct {
	Summary      string
	Body, Answer any
	// Query has what each parameter means.
	Query map[string]string
	// ContentType is that of an answer which is not one JSON value. Answer is then the type of each of its lines, if it has one.
	ContentType string
}

func (t *routes) add(method, pattern string, needs Permission, handler http.HandlerFunc) *route {
	added := &route{method: method, pattern: pattern, needs: needs}
	t.all = append(t.all, added)
	t.mux.Method(method, pattern, t.server.guard(needs, t.server.strictly(added, handler)))
	return added
}

func (t *routes) get(pattern string, needs Permission, handler http.HandlerFunc) *route {
	return t.add(http.MethodGet, pattern, needs, handler)
}

func (t *routes) post(pattern string, needs Permission, handler http.HandlerFunc) *route {
	return t.add(http.MethodPost, pattern, needs, handler)
}

func (t *routes) put(pattern string, needs Permission, handler http.HandlerFunc) *route {
	return t.add(http.MethodPut, pattern, needs, handler)
}

func (t *routes) delete(pattern string, needs Permission, handler http.HandlerFunc) *route {
	return t.add(http.MethodDelete, pattern, needs, handler)
}

func (r *route) describe(own doc) { r.doc = &own }

// Permission is a verb on a resource of Argo's group, as Kubernetes' RBAC names them. It is checked in the
// namespace of the route's path, or without one across all namespaces.
type Permission struct {
	Verb, Resource string
	check          check
	// signed takes a Git host's signature in place of a token.
	signed bool
}

type check int

const (
	byPath check = iota
	// byHandler leaves the namespace to the handler, which must call permit before it shows or changes anything.
	byHandler
	byCredential
	byNothing
)

var (
	// anyone is for the routes that need no credential, or check one of their own.
	anyone = Permission{check: byNothing}
	// anyUser is for those that show nothing of any namespace.
	anyUser = Permission{check: byCredential}
	// readLogs is of the core group, as under Argo.
	readLogs = Permission{Verb: "get", Resource: "pods/log"}
)

func may(verb string, kind events.Kind) Permission {
	if kind == events.KindLock || kind == events.KindCacheEntry {
		kind = events.KindWorkflow // Argo has no resource for these.
	}
	return Permission{Verb: verb, Resource: strings.ToLower(string(kind)) + "s"}
}

// onceFound is for a route whose path does not have the namespace.
func (p Permission) onceFound() Permission {
	p.check = byHandler
	return p
}

// orSigned is for a route that Git hosts call.
func (p Permission) orSigned() Permission {
	p.signed = true
	return p
}
