// Package api serves Argo's REST routes, and Wakeline's own for history, explanations and backfill.
package api

import (
	"context"
	"io"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Store is what the routes read. Every write goes through the controller.
type Store interface {
	controller.Store
	List(ctx context.Context, query projections.Query) ([]projections.Listing, error)
	Ping(ctx context.Context) error
}

// Logs streams a container's log. It gives controller.ErrNotFound if there is none.
type Logs interface {
	Logs(ctx context.Context, ref pod.Ref, options corev1.PodLogOptions) (io.ReadCloser, error)
}

// Server is the HTTP API.
type Server struct {
	Controller *controller.Controller
	Store      Store
	Logs       Logs
	Changes    *Changes
	Metrics    http.Handler
	Artifacts  Artifacts
	// ArtifactEndpoints are the S3 endpoints, beside the repositories', that artifacts are served from.
	ArtifactEndpoints []string
	// Token is what every caller must bear. If it is empty, nobody gets in.
	Token   string
	Version Version
	Log     zerolog.Logger
	// Draining ends open streams, and readiness, when the service begins to shut down.
	Draining context.Context
}

// plurals are the kinds as they stand in routes.
var plurals = map[events.Kind]string{
	events.KindWorkflow:        "workflows",
	events.KindCron:            "cron-workflows",
	events.KindTemplate:        "workflow-templates",
	events.KindClusterTemplate: "cluster-workflow-templates",
	events.KindBinding:         "workflow-event-bindings",
	events.KindLock:            "locks",
}

// Collection is the route of a kind's objects in a namespace, or in all if that is empty.
func Collection(kind events.Kind, namespace string) string {
	if kind == events.KindClusterTemplate {
		return "/api/v1/" + plurals[kind]
	}
	return "/api/v1/" + plurals[kind] + "/" + namespace
}

// Router has every route. Only the probes and the shim's upload, which has a token of its own, are
// outside the token check.
func (s *Server) Router() chi.Router {
	router := chi.NewRouter()
	router.Use(s.logRequests, s.recoverPanics, limitBodies)
	router.NotFound(s.handle(func(*http.Request) (any, error) { return nil, errNoRoute }))
	router.MethodNotAllowed(s.handle(func(*http.Request) (any, error) { return nil, errNoRoute }))
	router.Get("/healthz", s.handle(func(*http.Request) (any, error) { return nothing{}, nil }))
	router.Get("/readyz", s.handle(s.ready))
	router.Post(pod.UploadRoute+"/{uid}/{pod}", s.handle(s.receiveOutputs))

	router.Group(func(router chi.Router) {
		router.Use(s.requireToken, s.checkNames)
		router.Get("/api/v1/version", s.handle(func(*http.Request) (any, error) { return s.Version, nil }))
		router.Get("/api/v1/info", s.handle(func(*http.Request) (any, error) { return nothing{}, nil }))
		router.Get("/api/v1/userinfo", s.handle(userInfo))
		s.routeWorkflows(router)
		s.routeCrons(router)
		s.routeTemplates(router, events.KindTemplate)
		s.routeTemplates(router, events.KindClusterTemplate)
		s.routeBindings(router)
		s.routeArtifacts(router)
		s.routeLocks(router)
		router.Get("/metrics", func(w http.ResponseWriter, r *http.Request) { s.Metrics.ServeHTTP(w, r) })
	})
	return router
}

// routeReads adds what every kind has, and gives the route of its collection.
func (s *Server) routeReads(router chi.Router, kind events.Kind) string {
	collection := Collection(kind, "{namespace}")
	if kind != events.KindClusterTemplate {
		router.Get(Collection(kind, ""), s.list(kind))
	}
	router.Get(collection, s.list(kind))
	router.Get(collection+"/{name}", s.handle(s.get(kind)))
	router.Get(collection+"/{name}/history", s.handle(s.history(kind)))
	return collection
}

func (s *Server) routeWorkflows(router chi.Router) {
	all := s.routeReads(router, events.KindWorkflow)
	one := all + "/{name}"
	router.Post(all, s.handle(s.createWorkflow(false)))
	router.Post(all+"/lint", s.handle(s.createWorkflow(true)))
	router.Post(all+"/submit", s.handle(s.submitFrom))
	router.Delete(one, s.handle(s.deleteWorkflow))
	s.routeOperations(router, one)
	router.Get(one+"/explain", s.handle(s.explain(events.KindWorkflow)))
	router.Get(one+"/log", s.stream(s.logs))
	router.Get(one+"/{pod}/log", s.stream(s.logs))
	router.Get("/api/v1/workflow-events/", s.stream(s.watch))
	router.Get("/api/v1/workflow-events/{namespace}", s.stream(s.watch))
}

func (s *Server) ready(r *http.Request) (any, error) {
	if s.Draining.Err() != nil {
		return nil, &Error{Code: codeUnavailable, Message: "shutting down"}
	}
	if err := s.Store.Ping(r.Context()); err != nil {
		return nil, &Error{Code: codeUnavailable, Message: "the database does not answer"}
	}
	return nothing{}, nil
}

// nothing is the empty object that Argo answers a delete with.
type nothing struct{}

// Version is Argo's description of a server's build.
type Version struct {
	Version      string `json:"version"`
	GitTag       string `json:"gitTag"`
	GitCommit    string `json:"gitCommit"`
	GitTreeState string `json:"gitTreeState"`
	BuildDate    string `json:"buildDate"`
	GoVersion    string `json:"goVersion"`
	Compiler     string `json:"compiler"`
	Platform     string `json:"platform"`
}
