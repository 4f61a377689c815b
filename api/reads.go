package api

import (
	"github.com/wakeline/wakeline/events"
)

// readRoutes adds what every kind has, and gives the route of its collection.
func (s *Server) readRoutes(router *routes, kind events.Kind) string {
	collection := Collection(kind, "{namespace}")
	if kind != events.KindClusterTemplate {
		router.get(Collection(kind, ""), may("list", kind), s.list(kind))
	}
	router.get(collection, may("list", kind), s.list(kind))
	router.get(collection+"/{name}", may("get", kind), s.handle(s.get(kind)))
	router.get(collection+"/{name}/history", may("get", kind), s.handle(s.history(kind)))
	return collection
}
