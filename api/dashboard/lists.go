package dashboard

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/api/dashboard/pages"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// lists are the pages of the menu.
type lists struct {
	overviews *app.Overviews
	audit     *app.Audit
}

func (l lists) mount(routes *web.Routes, s site) {
	routes.Get("/", s.page(l.overview))
	routes.Get("/workflows", s.page(l.workflows))
	routes.Get("/cron-workflows", s.page(l.crons))
	routes.Get("/workflow-templates", s.page(l.templates))
	routes.Get("/approvals", s.page(l.approvals))
	routes.Get("/locks", s.page(l.locks))
	routes.Get("/audit", s.page(l.latestEvents))
}

func (l lists) overview(c *web.Call, frame pages.Frame) (pages.Page, error) {
	period := pages.Chosen(pages.Periods, frame.Query.Get("period")).Value
	window := projections.WindowUntil(frame.Now, period.Step, period.Count)
	window.Namespace, window.Among = frame.Namespace, frame.Among
	situation, err := l.overviews.Situation(c.Context(), c.Caller, window)
	if err != nil {
		return pages.Page{}, err
	}
	// Whoever has too many namespaces for one page would otherwise have to visit each.
	namespaces := frame.Covers()
	if !frame.SeesAll && !frame.HasOwnView && slices.Contains(frame.Namespaces, frame.Namespace) {
		namespaces = frame.Namespaces
	}
	concerns, err := l.overviews.Concerns(c.Context(), c.Caller, namespaces)
	return pages.Overview(frame, concerns, pages.Situation(situation), app.FailuresRead), err
}

func (l lists) approvals(c *web.Call, frame pages.Frame) (pages.Page, error) {
	waiting, err := l.overviews.Approvals(c.Context(), c.Caller, frame.Covers())
	return pages.Approvals(frame, waiting), err
}

func foundOf(found app.Found) pages.Found {
	return pages.Found{Listings: found.Listings, Failures: found.Failures, Next: found.Next}
}

// pageOf puts a query in the frame's namespaces, at the address's cursor.
func pageOf(c *web.Call, frame pages.Frame, query projections.Query) (app.ListPage, error) {
	q := c.Query()
	page := app.ListPage{Query: query}
	page.After = web.Parsed(q, "after", app.ParseCursor)
	if query.Kind != events.KindClusterTemplate {
		page.Namespace, page.Among = frame.Namespace, frame.Among
	}
	return page, q.Err
}

func (l lists) find(c *web.Call, frame pages.Frame, query projections.Query) (pages.Found, error) {
	page, err := pageOf(c, frame, query)
	if err != nil {
		return pages.Found{}, err
	}
	found, err := l.overviews.List(c.Context(), c.Caller, page)
	return foundOf(found), err
}

func (l lists) workflows(c *web.Call, frame pages.Frame) (pages.Page, error) {
	q := c.Query()
	labelled := func(parameter, key string) labels.Requirements {
		return web.Parsed(q, parameter, func(name string) (labels.Requirements, error) { return app.Labelled(key, name) })
	}
	query := projections.Query{
		Kind: events.KindWorkflow, NamePrefix: q.Get("name"), WithManifest: frame.Additions.NeedManifests(),
		CreatedAfter: q.Time("since"), CreatedBefore: q.Time("until"),
		Scope:  pages.Chosen(pages.Scopes, q.Get("scope")).Value,
		Phases: pages.Chosen(pages.Phases, q.Get("phase")).Value,
		Labels: slices.Concat(q.Labels("label"), labelled("template", spec.LabelTemplate), labelled("cron", spec.LabelCron)),
	}
	if q.Get("phase") == pages.AwaitsApproval {
		awaits, _ := app.Labelled(spec.LabelAwaits, spec.AwaitsApproval) // Both are valid.
		query.Labels = append(query.Labels, awaits...)
	}
	if age := pages.Chosen(pages.Ages, q.Get("age")).Value; age > 0 && query.CreatedAfter.IsZero() {
		query.CreatedAfter = frame.Now.Add(-age)
	}
	if q.Err != nil {
		problem := pages.Found{Problem: q.Err.Error()}
		return pages.Workflows(frame, problem), nil //nolint:nilerr // It is shown under the filters, to be mended there.
	}
	found, err := l.find(c, frame, query)
	return pages.Workflows(frame, found), err
}

func (l lists) crons(c *web.Call, frame pages.Frame) (pages.Page, error) {
	page, err := pageOf(c, frame, projections.Query{NamePrefix: frame.Query.Get("name")})
	if err != nil {
		return pages.Page{}, err
	}
	request := app.SchedulesRequest{ListPage: page, Ticks: pages.TicksOfRow}
	found, schedules, err := l.overviews.Schedules(c.Context(), c.Caller, request)
	if err != nil {
		return pages.Page{}, err
	}
	rows := make([]pages.Schedule, len(schedules))
	for i, schedule := range schedules {
		rows[i] = pages.Schedule(schedule)
	}
	return pages.Crons(frame, foundOf(found), rows), nil
}

func (l lists) templates(c *web.Call, frame pages.Frame) (pages.Page, error) {
	kind := pages.Chosen(pages.TemplateKinds, frame.Query.Get("kind")).Value
	query := projections.Query{Kind: kind, NamePrefix: frame.Query.Get("name"), WithManifest: true}
	found, err := l.find(c, frame, query)
	return pages.Templates(frame, kind, found), err
}

func (l lists) locks(c *web.Call, frame pages.Frame) (pages.Page, error) {
	found, err := l.find(c, frame, projections.Query{Kind: events.KindLock})
	isShown := func(namespace string) bool { return namespace != app.HiddenHolder }
	return pages.Locks(frame, found, isShown), err
}

func (l lists) latestEvents(c *web.Call, frame pages.Frame) (pages.Page, error) {
	q := c.Query()
	query := q.Audit(frame.Namespace)
	query.Among, query.AnyCredential, query.Limit = frame.Among, true, 2*app.RowsOfPage
	var found projections.AuditPage
	err := q.Err
	if err == nil {
		found, err = l.audit.Latest(c.Context(), c.Caller, query)
	}
	if app.HasCode(err, app.CodeInvalid) {
		return pages.Audit(frame, projections.AuditPage{}, app.AuditedKinds, err.Error()), nil
	}
	return pages.Audit(frame, found, app.AuditedKinds, ""), err
}
