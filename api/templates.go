package api

import (
	"context"
	"net/http"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (s *Server) templateRoutes(router *routes, kind events.Kind) {
	type write func(context.Context, controller.Request, events.Kind, *spec.WorkflowTemplate) (projections.Listing, error)
	serve := func(store write, lint bool) http.HandlerFunc {
		return writeManifest(s, kind, lint, func(m *spec.WorkflowTemplate) *spec.Header { return &m.Header },
			func(ctx context.Context, request controller.Request, m *spec.WorkflowTemplate) (projections.Listing, error) {
				return store(ctx, request, kind, m)
			})
	}
	s.storedRoutes(router, kind, serve(s.Controller.Templates.Create, false), serve(s.Controller.Templates.Create, true), serve(s.Controller.Templates.Update, false))
}

// storedRoutes has the routes of a kind to which nothing happens but edits.
func (s *Server) storedRoutes(router *routes, kind events.Kind, create, lint, update http.HandlerFunc) {
	all := s.readRoutes(router, kind)
	writes := map[*route]string{
		router.post(all, may("create", kind), create):          "Stores a binding.",
		router.post(all+"/lint", may("create", kind), lint):    "Checks a binding, and stores nothing.",
		router.put(all+"/{name}", may("update", kind), update): "Stores a new version of a binding.",
		// The argo CLI leaves the name to the manifest.
		router.put(all+"/", may("update", kind), update): "Stores a new version of the binding that the manifest names.",
	}
	remove := router.delete(all+"/{name}", may("delete", kind), s.deleting(kind, func(r *http.Request, stream events.Stream) error {
		ctx, cancel := writing(r)
		defer cancel()
		return s.Controller.Templates.Delete(ctx, actorOf(r), kind, stream.Namespace, stream.Name)
	}))
	if kind == events.KindBinding { // Argo leaves these to kubectl.
		remove.describe(doc{Summary: "Deletes a binding.", Answer: nothing{}})
		for write, summary := range writes {
			write.describe(doc{Summary: summary, Answer: object{}, Body: struct {
				Binding object `json:"binding"`
			}{}})
		}
	}
}

// writeManifest serves a create, a lint or an update.
func writeManifest[Manifest any](
	s *Server, kind events.Kind, lint bool, headerOf func(*Manifest) *spec.Header,
	store func(context.Context, controller.Request, *Manifest) (projections.Listing, error),
) http.HandlerFunc {
	return s.handle(func(r *http.Request) (any, error) {
		manifest := new(Manifest)
		request, err := readManifest(r, kind, manifest, headerOf(manifest))
		if err != nil {
			return nil, err
		}
		request.Lint = lint
		ctx, cancel := writing(r)
		defer cancel()
		return answer(kind, headerOf(manifest).Metadata.Name)(store(ctx, request, manifest))
	})
}
