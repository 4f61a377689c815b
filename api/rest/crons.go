package rest

import (
	"encoding/json"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

type cronRoutes struct{ crons *app.Crons }

func (r cronRoutes) mount(routes *web.Routes) {
	one := member(events.KindCron)
	routes.Put(one+"/suspend", web.JSON(func(c *web.Call) (json.RawMessage, error) {
		return shown(r.crons.Suspend(c.Context(), c.Caller, c.Ref()))
	}))
	routes.Put(one+"/resume", web.JSON(func(c *web.Call) (json.RawMessage, error) {
		return shown(r.crons.Resume(c.Context(), c.Caller, c.Ref()))
	}))
	routes.Get(one+"/summary", web.JSON(func(c *web.Call) (projections.CronSummary, error) {
		return r.crons.Summary(c.Context(), c.Caller, c.Ref())
	})).Describe(web.Doc{
		Summary: "Gives a cron's last ten ticks and its next three.", Needs: app.May("get", events.KindCron),
		Answer: projections.CronSummary{},
	})
	routes.Post(one+"/backfill", web.JSON(r.backfill(false))).Describe(web.Doc{
		Summary: "Queues a run for each of a cron's times in a range that has had none.", Needs: app.May("create", events.KindWorkflow),
		Body: app.Backfill{}, Answer: projections.Backfilled{},
	})
	routes.Post(one+"/backfill/dry-run", web.JSON(r.backfill(true))).Describe(web.Doc{
		Summary: "Gives the times that a backfill would queue.", Needs: app.May("create", events.KindWorkflow),
		Body: app.Backfill{}, Answer: projections.Backfilled{},
	})
	routes.Delete(one+"/backfill", web.JSON(func(c *web.Call) (events.CronBackfillCancelled, error) {
		return r.crons.CancelBackfill(c.Context(), c.Caller, c.Ref())
	})).Describe(web.Doc{
		Summary: "Drops the times that backfills have queued.", Needs: app.May("create", events.KindWorkflow),
		Answer: events.CronBackfillCancelled{},
	})
}

// backfill has a route of its own for a dry run: an older replica would pass over a parameter, and start the runs.
func (r cronRoutes) backfill(dryRun bool) func(*web.Call) (projections.Backfilled, error) {
	return func(c *web.Call) (projections.Backfilled, error) {
		request := app.BackfillRequest{Ref: c.Ref(), DryRun: dryRun}
		if err := decodeBody(c, &request.Backfill); err != nil {
			return projections.Backfilled{}, err
		}
		return r.crons.Backfill(c.Context(), c.Caller, request)
	}
}
