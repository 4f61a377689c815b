package dashboard

import (
	"fmt"
	"net/http"
	"time"

	"github.com/wakeline/wakeline/api/dashboard/pages"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

// objects are the pages of one object each.
type objects struct {
	site
	workflows *app.Workflows
}

func (o objects) mount(routes *web.Routes) {
	routes.Get("/workflows/{namespace}/{name}", o.unlessUnchanged(o.framed(o.workflow)))
	routes.Get("/cron-workflows/{namespace}/{name}", o.page(o.cron))
	for _, kind := range []events.Kind{events.KindTemplate, events.KindClusterTemplate, events.KindBinding} {
		routes.Get(pages.PatternOf(kind), o.page(o.template(kind)))
	}
	for _, kind := range []events.Kind{events.KindTemplate, events.KindClusterTemplate, events.KindCron} {
		routes.Get(pages.PatternOf(kind)+"/steps", o.page(o.grid(kind)))
	}
}

// unlessUnchanged answers a browser that has a workflow's page already by reading one row. Durations go on without
// an event, so a tag lasts only so long, and longer for a large workflow.
func (o objects) unlessUnchanged(next web.Handler) web.Handler {
	return func(c *web.Call) error {
		listing, err := o.overviews.Head(c.Context(), c.Caller, c.Ref())
		if err != nil || c.Query().Get("tab") == "templates" {
			return next(c) // An error is shown inside the frame, and templates change without an event of the workflow's.
		}
		lasts := time.Second + time.Duration(listing.Version)*time.Millisecond/2
		// What follows a run starts after its last event.
		if listing.Phase.Finished() && o.overviews.Now().Sub(listing.FinishedAt) > time.Minute {
			lasts += time.Minute
		}
		tag := fmt.Sprintf(`W/"%s-%d-%d"`, listing.Stream.UID, listing.Version, o.overviews.Now().Truncate(lasts).Unix())
		c.W.Header().Set("ETag", tag)
		if c.Header.Get("If-None-Match") != tag {
			return next(c)
		}
		c.W.WriteHeader(http.StatusNotModified)
		return nil
	}
}

// workflow renders while the run is lent, and leaves the sending, which may be slow, until afterwards.
func (o objects) workflow(c *web.Call, frame pages.Frame) (document []byte, _ error) {
	today, err := o.today(c, frame)
	if err != nil {
		return nil, err
	}
	show := func(run app.Run) (err error) {
		document, err = render(pages.Workflow(frame, pages.Run(run), today))
		return err
	}
	request := app.RunRequest{Ref: c.Ref(), Compare: frame.Query.Get("tab") == "compare", Show: show}
	err = o.overviews.Run(c.Context(), c.Caller, request)
	return document, err
}

// today is nil but on the tab of templates, for a user who may retry.
func (o objects) today(c *web.Call, frame pages.Frame) (*pages.Today, error) {
	if frame.Query.Get("tab") != "templates" || !frame.May("update", events.KindWorkflow) {
		return nil, nil
	}
	changes, err := o.workflows.TemplateChanges(c.Context(), c.Caller, c.Ref())
	if err != nil {
		public := c.Public(err)
		if public.Code != app.CodeInvalid {
			return nil, public
		}
		return &pages.Today{Problem: public.Message}, nil
	}
	return &pages.Today{TemplateChanges: changes}, nil
}

func (o objects) cron(c *web.Call, frame pages.Frame) (pages.Page, error) {
	shown, err := o.overviews.Cron(c.Context(), c.Caller, app.ScheduleRequest{Ref: c.Ref(), Ticks: pages.TicksOfPage})
	if err != nil {
		return pages.Page{}, err
	}
	return pages.OneCron(frame, pages.CronSource{
		Schedule: pages.Schedule(shown.Schedule), Chain: shown.Chain, Arguments: shown.Arguments, Runs: foundOf(shown.Runs),
	}), nil
}

func (o objects) grid(kind events.Kind) pageMaker {
	return func(c *web.Call, frame pages.Frame) (pages.Page, error) {
		listing, grid, err := o.overviews.Grid(c.Context(), c.Caller, app.GridRequest{Kind: kind, Ref: c.Ref(), RunsIn: frame.Namespace})
		if err != nil {
			return pages.Page{}, err
		}
		return pages.Grid(frame, listing.Stream, grid, app.MostEventsInGrid), nil
	}
}

func (o objects) template(kind events.Kind) pageMaker {
	return func(c *web.Call, frame pages.Frame) (pages.Page, error) {
		stored, err := o.overviews.Template(c.Context(), c.Caller, app.TemplateRequest{
			Kind: kind, Ref: c.Ref(), Version: frame.Number("version"), Versions: pages.VersionsShown, RunsIn: frame.Namespace,
		})
		if err != nil {
			return pages.Page{}, err
		}
		return pages.Template(frame, stored.Listing, stored.History, foundOf(stored.Runs)), nil
	}
}
