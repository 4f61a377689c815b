package api

import (
	"net/http"

	"github.com/wakeline/wakeline/events"
)

// argoRoutes has the rest of what Argo's clients may call.
func (s *Server) argoRoutes(router *routes) {
	s.archiveRoutes(router)
	s.openAPIRoute(router)
	// Argo counts its dashboard's clicks with this.
	router.post("/api/v1/tracking/event", anyUser, s.handle(func(*http.Request) (any, error) { return nothing{}, nil }))
	for _, namespace := range []string{"", "{namespace}"} {
		router.get("/api/v1/stream/events/"+namespace, may("watch", events.KindWorkflow), s.stream(s.watchEvents))
	}
	s.argoEventsRoutes(router)
}

// argoEventsRoutes are those with which Argo's server manages the objects of another product.
func (s *Server) argoEventsRoutes(router *routes) {
	refuse := s.handle(func(*http.Request) (any, error) {
		return nil, &Error{Code: codeUnimplemented, Message: "sensors and event sources are not supported by Wakeline: " +
			"they belong to Argo Events, and kubectl manages them"}
	})
	for _, plural := range []string{"sensors", "event-sources"} {
		all, stream := "/api/v1/"+plural+"/{namespace}", "/api/v1/stream/"+plural+"/{namespace}"
		for _, pattern := range []string{all, all + "/{name}", stream, stream + "/logs"} {
			router.get(pattern, anyUser, refuse)
		}
		router.post(all, anyUser, refuse)
		router.put(all+"/{name}", anyUser, refuse)
		router.delete(all+"/{name}", anyUser, refuse)
	}
}
