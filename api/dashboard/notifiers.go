package dashboard

import (
	"github.com/wakeline/wakeline/api/dashboard/pages"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// notifiers are the list of notifiers, and the page of each.
type notifiers struct {
	lists     lists
	notifiers *app.Notifiers
}

func (n notifiers) mount(routes *web.Routes, s site) {
	routes.Get("/notifiers", s.page(n.all))
	routes.Get("/notifiers/{namespace}/{name}", s.page(n.one))
}

func (n notifiers) all(c *web.Call, frame pages.Frame) (pages.Page, error) {
	found, err := n.lists.find(c, frame, projections.Query{Kind: events.KindNotifier, WithManifest: true})
	return pages.Notifiers(frame, found), err
}

func (n notifiers) one(c *web.Call, frame pages.Frame) (pages.Page, error) {
	shown, err := n.notifiers.Overview(c.Context(), c.Caller, c.Ref())
	if err != nil {
		return pages.Page{}, err
	}
	return pages.OneNotifier(frame, shown.Listing, shown.Latest), nil
}
