package api

import (
	"context"
	"net/http"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (s *Server) cronRoutes(router *routes) {
	const kind = events.KindCron
	all := s.readRoutes(router, kind)
	one, create, update := all+"/{name}", may("create", kind), may("update", kind)
	router.post(all, create, s.writeCron(s.Controller.Crons.Create, false))
	router.post(all+"/lint", create, s.writeCron(s.Controller.Crons.Create, true))
	router.put(one, update, s.writeCron(s.Controller.Crons.Update, false))
	router.put(all+"/", update, s.writeCron(s.Controller.Crons.Update, false)) // The argo CLI leaves the name to the manifest.
	router.put(one+"/suspend", may("patch", kind), s.handle(func(r *http.Request) (any, error) { return s.commandCron(r, cron.Suspend) }))
	router.put(one+"/resume", may("patch", kind), s.handle(func(r *http.Request) (any, error) { return s.commandCron(r, cron.Resume) }))
	router.delete(one, may("delete", kind), s.deleting(kind, func(r *http.Request, _ events.Stream) error {
		_, err := s.commandCron(r, cron.Delete)
		return err
	}))
	router.post(one+"/backfill", may("create", events.KindWorkflow), s.handle(s.backfill)).
		describe(doc{Summary: "Queues a run for each of a cron's times in a range.", Body: cron.Backfill{}, Answer: events.CronBackfillRequested{}})
	s.explainRoute(router, kind)
}

func (s *Server) writeCron(store func(context.Context, controller.Request, *spec.CronWorkflow) (projections.Listing, error), lint bool) http.HandlerFunc {
	return writeManifest(s, events.KindCron, lint, func(m *spec.CronWorkflow) *spec.Header { return &m.Header }, store)
}

func (s *Server) commandCron(r *http.Request, command cron.Command) (any, error) {
	listing, err := s.findLive(r, events.KindCron)
	if err != nil {
		return nil, err
	}
	ctx, cancel := writing(r)
	defer cancel()
	return answer(events.KindCron, nameOf(r))(s.Controller.Crons.Command(ctx, listing.Stream, actorOf(r), command))
}

// backfill answers with the ticks that it has queued.
func (s *Server) backfill(r *http.Request) (any, error) {
	var backfill cron.Backfill
	if err := decodeBody(r, &backfill); err != nil {
		return nil, err
	}
	var queued events.Event
	_, err := s.commandCron(r, func(state *cron.State, now time.Time) (_ events.Event, err error) {
		queued, err = backfill.Command(state, now)
		return queued, err
	})
	return queued, err
}
