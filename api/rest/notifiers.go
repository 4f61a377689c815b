package rest

import (
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

type notifierRoutes struct{ notifiers *app.Notifiers }

func (r notifierRoutes) mount(routes *web.Routes) {
	routes.Post(member(events.KindNotifier)+"/test", web.JSON(func(c *web.Call) (projections.NotifierTest, error) {
		return r.notifiers.Test(c.Context(), c.Caller, c.Named())
	})).Describe(web.Doc{
		Summary: "Sends a sample now, and says what came of it.", Needs: app.May("update", events.KindNotifier),
		Answer: projections.NotifierTest{},
	})
}
