package api

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (s *Server) routeTemplates(router chi.Router, kind events.Kind) {
	type write func(context.Context, controller.Request, events.Kind, *spec.WorkflowTemplate) (projections.Listing, error)
	serve := func(store write, lint bool) http.HandlerFunc {
		return s.handle(func(r *http.Request) (any, error) {
			var manifest spec.WorkflowTemplate
			request, err := readManifest(r, kind, &manifest, &manifest.Header)
			if err != nil {
				return nil, err
			}
			request.Lint = lint
			ctx, cancel := writing(r)
			defer cancel()
			return answer(kind, manifest.Metadata.Name)(store(ctx, request, kind, &manifest))
		})
	}
	all := s.routeReads(router, kind)
	router.Post(all, serve(s.Controller.CreateTemplate, false))
	router.Post(all+"/lint", serve(s.Controller.CreateTemplate, true))
	router.Put(all+"/{name}", serve(s.Controller.UpdateTemplate, false))
	router.Put(all+"/", serve(s.Controller.UpdateTemplate, false)) // The argo CLI leaves the name to the manifest.
	router.Delete(all+"/{name}", s.handle(func(r *http.Request) (any, error) {
		ctx, cancel := writing(r)
		defer cancel()
		return nothing{}, about(kind, nameOf(r), s.Controller.DeleteTemplate(ctx, actor, kind, namespaceOf(r), nameOf(r)))
	}))
}
