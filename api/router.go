// Package api puts the HTTP front doors behind one router. Each only translates to and from package app.
package api

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/wakeline/wakeline/api/dashboard"
	"github.com/wakeline/wakeline/api/grpc"
	"github.com/wakeline/wakeline/api/pods"
	"github.com/wakeline/wakeline/api/rest"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
)

// Options are what the front doors need beside the use cases.
type Options struct {
	web.Options
	Version wire.Version
	Metrics http.Handler
}

// Router has every route.
func Router(useCases *app.App, options Options) chi.Router { return routes(useCases, options).Mux }

func routes(useCases *app.App, options Options) *web.Routes {
	table := web.NewRoutes(useCases, options.Options)
	rest.Mount(table, useCases, options.Version, options.Metrics)
	grpc.Mount(table, useCases, options.Version)
	pods.Mount(table, useCases.Pods)
	dashboard.Mount(table, useCases, options.Options)
	return table
}
