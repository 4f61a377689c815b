package rest

import (
	"net/http"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

type usageRoutes struct{ usage *app.Usage }

func (u usageRoutes) mount(routes *web.Routes) {
	for _, namespace := range allAndOne {
		routes.Get("/api/v1/usage/"+namespace, u.report).Describe(web.Doc{
			Summary: "The CPU, memory and GPU hours that workflows have requested in a period, and their cost.",
			Needs:   app.May("list", events.KindWorkflow), Answer: projections.UsageReport{},
			Query: map[string]string{
				"since":         "The period's start, in RFC 3339, rounded down to an hour. By default 30 days before its end.",
				"until":         "The period's end, in RFC 3339, rounded up to an hour. By default now.",
				"by":            "Up to four of namespace, template, cron, label:KEY, hour, day and month, with commas between them.",
				"labelSelector": "Only the workflows with these labels.",
				"limit":         "How many groups to give one by one, up to 10000. By default 1000.",
				"format":        "json, or csv for a spreadsheet.",
			},
		})
	}
}

func (u usageRoutes) report(c *web.Call) error {
	q := c.Query()
	query, format := q.Usage(c.Namespace()), q.Get("format")
	if q.Err != nil {
		return q.Err
	}
	if format != "" && format != "json" && format != "csv" {
		return app.Invalid("format: must be json or csv")
	}
	report, err := u.usage.Report(c.Context(), c.Caller, query)
	if err != nil {
		return err
	}
	if format != "csv" {
		c.WriteJSON(http.StatusOK, report)
		return nil
	}
	text := report.CSV()
	c.W.Header().Set("Content-Type", "text/csv; charset=utf-8")
	c.W.Header().Set("Content-Disposition", `attachment; filename="usage.csv"`)
	c.WriteWithin(len(text))
	_, _ = c.W.Write(text) // Only a caller that has gone makes it fail.
	return nil
}
