package rest

import (
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

type auditRoutes struct{ audit *app.Audit }

// auditParameters are those that both routes have, and one more.
func auditParameters(name, meaning string) map[string]string {
	return map[string]string{
		"actor": "Only the events of this actor.",
		"type":  "Only events of these types, with commas between them.",
		"kind":  "Only the streams of these kinds, with commas between them.",
		"name":  "Only the streams of this name.",
		"since": "Only events at or after this time, in RFC 3339.",
		"until": "Only events before this time, in RFC 3339.",
		"after": "The cursor of the event or page to go on from.",
		name:    meaning,
	}
}

func (a auditRoutes) mount(routes *web.Routes) {
	list := app.May("list", events.KindWorkflow)
	for _, namespace := range allAndOne {
		routes.Get("/api/v1/audit/"+namespace, web.JSON(a.page)).Describe(web.Doc{
			Summary: "A page of the events of all streams, oldest first.", Needs: list, Answer: projections.AuditPage{},
			Query: auditParameters("limit", "The most events in a page, up to 1000."),
		})
		routes.Get("/api/v1/audit-stream/"+namespace, stream(asResult, a.follow)).Describe(web.Doc{
			Summary: "The events of all streams, oldest first, one on each line.", Needs: list,
			Answer: wire.StreamLine[projections.AuditEntry]{}, ContentType: "application/json",
			Query: auditParameters("follow", "Go on with events as they happen."),
		})
	}
}

func (a auditRoutes) page(c *web.Call) (projections.AuditPage, error) {
	q := c.Query()
	query := q.Audit(c.Namespace())
	if q.Err != nil {
		return projections.AuditPage{}, q.Err
	}
	return a.audit.Page(c.Context(), c.Caller, query)
}

func (a auditRoutes) follow(c *web.Call, out app.Sink[projections.AuditEntry]) error {
	q := c.Query()
	request := app.AuditStreamRequest{Follow: q.Bool("follow"), Query: q.Audit(c.Namespace()), Out: out}
	if q.Err != nil {
		return q.Err
	}
	return a.audit.Stream(c.Context(), c.Caller, request)
}
