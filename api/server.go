// Package api serves Argo's REST routes, Wakeline's own, and the dashboard.
package api

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Store is what the routes read. Every write but a purge goes through the controller.
type Store interface {
	controller.Store
	AuditStore
	DashboardStore
	catalogue
	savedLogs
	signOuts
	purgeRecords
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
	// Access says who a caller is and what they may do, and Sealer seals their cookies.
	Access     *access.Gate
	Sealer     access.Sealer
	Namespaces Namespaces
	Limits     Limits
	// SignInCode, if set, signs one browser in with SignInToken, soon after the start.
	SignInCode, SignInToken access.Secret
	// BasePath is what an ingress puts before every route: empty, or as in /wakeline.
	BasePath string
	Version  Version
	Log      zerolog.Logger
	// Draining ends open streams, and readiness, when the service begins to shut down.
	Draining context.Context

	// unverified limits, by address, the webhooks whose signatures are yet to be checked.
	limiter, unverified *limiter
	lists               *sharedLists
	linkUsed            atomic.Bool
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

// Router has every route.
func (s *Server) Router() chi.Router {
	s.limiter, s.unverified = newLimiter(s.Limits), newLimiter(Limits{Rate: webhookRate, OpenRequests: openWebhooks})
	s.lists = newSharedLists(func(ctx context.Context, query projections.Query) ([]projections.Listing, error) {
		return s.Store.List(ctx, query)
	})
	return s.routes().mux
}

func (s *Server) routes() *routes {
	router := &routes{server: s, mux: chi.NewRouter()}
	router.mux.Use(s.logRequests, s.recoverPanics, s.stripBasePath(router.mux), limitBodies)
	// gRPC's calls match no route.
	noRoute := refuseGRPC(s.handle(func(*http.Request) (any, error) { return nil, errNoRoute }))
	router.mux.NotFound(noRoute)
	router.mux.MethodNotAllowed(noRoute)
	s.serviceRoutes(router)
	s.accessRoutes(router)
	s.signInRoutes(router)
	s.workflowRoutes(router)
	s.cronRoutes(router)
	s.templateRoutes(router, events.KindTemplate)
	s.templateRoutes(router, events.KindClusterTemplate)
	s.bindingRoutes(router)
	s.artifactRoutes(router)
	s.lockRoutes(router)
	s.auditRoutes(router)
	s.replayRoutes(router)
	s.importRoutes(router)
	s.argoRoutes(router)
	s.dashboardRoutes(router)
	return router
}

func (s *Server) serviceRoutes(router *routes) {
	router.get("/healthz", anyone, s.handle(func(*http.Request) (any, error) { return nothing{}, nil })).
		describe(doc{Summary: "Answers while the process does.", Answer: nothing{}})
	router.get("/readyz", anyone, s.handle(s.ready)).
		describe(doc{Summary: "Answers while the database does too, until the service begins to stop.", Answer: nothing{}})
	router.get("/api/v1/version", anyUser, s.handle(func(*http.Request) (any, error) { return s.Version, nil }))
	router.get("/api/v1/info", anyUser, s.handle(func(*http.Request) (any, error) { return nothing{}, nil }))
	// Manifests' own metrics come from every namespace.
	router.get("/metrics", may("list", events.KindWorkflow), func(w http.ResponseWriter, r *http.Request) { s.Metrics.ServeHTTP(w, r) }).
		describe(doc{Summary: "Prometheus metrics.", ContentType: "text/plain"})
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
