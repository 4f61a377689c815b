package rest

import (
	"io"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

type historyRoutes struct{ histories *app.Histories }

func (h historyRoutes) mount(routes *web.Routes) {
	const kind = events.KindWorkflow
	routes.Get(member(kind)+"/export", h.export).Describe(web.Doc{
		Summary: "The workflow's history as a file: a header, a line for each event, and a trailer.",
		Needs:   app.May("get", kind), ContentType: "application/jsonl", Answer: projections.Entry{},
		Query: map[string]string{
			"uid": uidMeaning, "at": "A time, in RFC 3339: the workflow that had the name then, and its history until then.",
		},
	})
	routes.Get(member(kind)+"/diff", web.JSON(h.diff)).Describe(web.Doc{
		Summary: "What differed between the workflow and another.", Needs: app.May("get", kind), Answer: projections.Diff{},
		Query: map[string]string{
			"uid": uidMeaning, "other": "The other workflow's name.",
			"otherUid":       "Picks an earlier workflow of the other's name.",
			"otherNamespace": "The other workflow's namespace, if it is another. The caller needs the same right there.",
		},
	})
	for _, namespace := range allAndOne {
		routes.Get(wire.RunsRoute+namespace, web.JSON(h.runs)).Describe(web.Doc{
			Summary: "The workflows that have a history, live or removed, the newest first.",
			Needs:   app.May("list", kind), Answer: wire.List[wire.RunRef]{},
			Query: map[string]string{
				"labelSelector": "Only those with these labels.", "uid": "Only the one with this UID.",
				"createdAfter": "A time, in RFC 3339.", "createdBefore": "A time, in RFC 3339.",
				"continue": "The token of the page before.",
			},
		})
	}
}

func (h historyRoutes) export(c *web.Call) error {
	q := c.Query()
	at := web.Parsed(q, "at", projections.ParseMoment)
	if q.Err != nil {
		return q.Err
	}
	out, begun := patientWriter{c.W}, false
	defer out.finish()
	err := h.histories.Export(c.Context(), c.Caller, app.ExportRequest{Ref: c.Ref(), At: at, Open: func() io.Writer {
		begun = true
		c.W.Header().Set("Content-Type", "application/jsonl")
		return out
	}})
	abortUnless(err == nil || !begun)
	return err
}

func (h historyRoutes) diff(c *web.Call) (projections.Diff, error) {
	q := c.Query()
	other := app.Ref{Namespace: q.Get("otherNamespace"), Name: q.Get("other"), UID: q.Get("otherUid")}
	return h.histories.Diff(c.Context(), c.Caller, app.DiffRequest{Own: c.Ref(), Other: other})
}

func (h historyRoutes) runs(c *web.Call) (wire.List[wire.RunRef], error) {
	q, page := c.Query(), wire.List[wire.RunRef]{Items: []wire.RunRef{}}
	query := projections.Query{
		Namespace: c.Namespace(), CreatedAfter: q.Time("createdAfter"), CreatedBefore: q.Time("createdBefore"),
		After:  web.Parsed(q, "continue", app.ParseCursor),
		UID:    web.Parsed(q, "uid", func(text string) (string, error) { return text, uuid.Validate(text) }),
		Labels: q.Labels("labelSelector"),
	}
	if q.Err != nil {
		return page, q.Err
	}
	found, err := h.histories.Runs(c.Context(), c.Caller, query)
	page.Metadata.Continue = found.Continue
	for _, run := range found.Streams {
		page.Items = append(page.Items, wire.RunRef{Namespace: run.Namespace, Name: run.Name, UID: run.UID})
	}
	return page, err
}
