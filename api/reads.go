package api

import (
	"encoding/json"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// object is one of any kind, as the OpenAPI document shows it. Argo's schema describes its spec and its status.
type object = projections.Object[json.RawMessage]

const (
	uidMeaning    = "Picks one out of the objects that have had the name."
	fieldsMeaning = "Dotted paths to keep, or after a leading - to drop, with commas between them."
)

var listParameters = map[string]string{
	"listOptions.labelSelector": "A Kubernetes label selector.",
	"listOptions.fieldSelector": "Terms on metadata.name and metadata.namespace.",
	"listOptions.limit":         "The most items in a page.",
	"listOptions.continue":      "The metadata.continue of the page before.",
	"fields":                    fieldsMeaning,
}

// readRoutes adds what every kind has, and gives the route of its collection.
func (s *Server) readRoutes(router *routes, kind events.Kind) string {
	collection := Collection(kind, "{namespace}")
	lists := []*route{router.get(collection, may("list", kind), s.list(kind))}
	if kind != events.KindClusterTemplate {
		lists = append(lists, router.get(Collection(kind, ""), may("list", kind), s.list(kind)))
	}
	get := router.get(collection+"/{name}", may("get", kind), s.handle(s.get(kind)))
	router.get(collection+"/{name}/history", may("get", kind), s.handle(s.history(kind))).describe(doc{
		Summary: "The events of a " + string(kind) + ", in order.", Answer: projections.History{},
		Query: map[string]string{
			"after": "The last version that the caller has.", "limit": "The most events in the answer, up to 5000.",
			"wait": "With true, holds the request for up to 25 s until there is an event.", "uid": uidMeaning,
		},
	})
	if kind == events.KindLock {
		for _, list := range lists {
			list.describe(doc{Summary: "The locks that are in use or have a stored limit.", Query: listParameters, Answer: List[object]{}})
		}
	}
	if kind == events.KindLock || kind == events.KindBinding {
		get.describe(doc{Summary: "One " + string(kind) + ".", Query: map[string]string{"fields": fieldsMeaning, "at": "A version or a time to show it at."}, Answer: object{}})
	}
	return collection
}

func (s *Server) explainRoute(router *routes, kind events.Kind) {
	router.get(Collection(kind, "{namespace}")+"/{name}/explain", may("get", kind), s.handle(s.explain(kind))).describe(doc{
		Summary: "What a " + string(kind) + " is waiting for, and what happens next.",
		Query:   map[string]string{"uid": uidMeaning}, Answer: projections.Explanation{},
	})
}
