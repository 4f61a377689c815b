package rest

import (
	"encoding/json"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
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
	routes.Post(one+"/backfill", web.JSON(r.backfill)).Describe(web.Doc{
		Summary: "Queues a run for each of a cron's times in a range.", Needs: app.May("create", events.KindWorkflow),
		Body: app.Backfill{}, Answer: events.CronBackfillRequested{},
	})
}

func (r cronRoutes) backfill(c *web.Call) (events.Event, error) {
	request := app.BackfillRequest{Ref: c.Ref()}
	if err := decodeBody(c, &request.Backfill); err != nil {
		return nil, err
	}
	return r.crons.Backfill(c.Context(), c.Caller, request)
}
