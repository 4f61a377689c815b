package rest

import (
	"encoding/json"
	"net/http"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

type serviceRoutes struct {
	service *app.Service
	version wire.Version
	metrics http.Handler
}

func (s serviceRoutes) mount(routes *web.Routes) {
	nothing, open := web.Empty(func(*web.Call) error { return nil }), routes.Taking(web.None)
	open.Get("/healthz", nothing).Describe(web.Doc{Summary: "Answers while the process does.", Answer: wire.Nothing{}})
	open.Get("/readyz", web.Empty(func(c *web.Call) error { return s.service.Ready(c.Context()) })).Describe(web.Doc{
		Summary: "Answers while the database does too, until the service begins to stop.", Answer: wire.Nothing{},
	})
	routes.Get("/api/v1/version", web.JSON(func(*web.Call) (wire.Version, error) { return s.version, nil }))
	routes.Get("/api/v1/info", nothing)
	routes.Get("/api/v1/userinfo", web.JSON(func(c *web.Call) (wire.UserInfo, error) { return c.UserInfo(), nil }))
	routes.Post("/api/v1/tracking/event", nothing) // Argo counts its dashboard's clicks with this.
	routes.Get("/metrics", s.scrape).Describe(web.Doc{
		Summary: "Prometheus metrics.", Needs: app.May("list", events.KindWorkflow), ContentType: "text/plain",
	})
	// By the first request the table is whole.
	document := sync.OnceValues(func() (*openapi3.T, error) { return OpenAPI(routes.All(), s.version) })
	routes.Get("/api/v1/openapi.json", web.JSON(func(*web.Call) (*openapi3.T, error) { return document() })).
		Describe(web.Doc{Summary: "This document.", Answer: json.RawMessage{}})
}

func (s serviceRoutes) scrape(c *web.Call) error {
	return s.service.Scrape(c.Context(), c.Caller, func() { s.metrics.ServeHTTP(c.W, c.Request) })
}

// mountArgoEvents refuses the routes with which Argo's server manages the objects of another product.
func mountArgoEvents(routes *web.Routes) {
	refuse := func(*web.Call) error { return web.ErrArgoEvents }
	for _, plural := range []string{"sensors", "event-sources"} {
		all, followed := "/api/v1/"+plural+"/{namespace}", "/api/v1/stream/"+plural+"/{namespace}"
		for _, pattern := range []string{all, all + "/{name}", followed, followed + "/logs"} {
			routes.Get(pattern, refuse)
		}
		routes.Post(all, refuse)
		routes.Put(all+"/{name}", refuse)
		routes.Delete(all+"/{name}", refuse)
	}
}
