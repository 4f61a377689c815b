package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/dashboard"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// DashboardStore is what the pages need of the Store, beyond what the REST routes do.
type DashboardStore interface {
	Buckets(ctx context.Context, window projections.Window) ([]projections.Bucket, error)
	Failures(ctx context.Context, namespace string, since time.Time, limit int) ([]projections.Failure, error)
	TroubledListings(ctx context.Context, kind events.Kind, namespace string, limit int) ([]projections.Listing, error)
	LatestAudit(ctx context.Context, query projections.AuditQuery) (projections.AuditPage, error)
}

func (s *Server) dashboardStore() DashboardStore { return s.Store.(DashboardStore) }

// What one page reads at most.
const (
	rowsOfPage, rowsOfGlance       = 50, 6
	troublesRead, failuresRead     = 1_000, 200
	eventsOfTick, queriesOfOnePage = 4, 3
)

func (s *Server) overviewPage(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
	if err := s.permit(r, may("list", events.KindWorkflow), frame.Namespace); err != nil {
		return dashboard.Page{}, err
	}
	period := dashboard.Chosen(dashboard.Periods, frame.Query.Get("period")).Value
	situation := dashboard.Situation{Window: projections.WindowUntil(frame.Now, period.Step, period.Count)}
	situation.Window.Namespace = frame.Namespace
	store, workflows := s.dashboardStore(), projections.Query{Kind: events.KindWorkflow, Namespace: frame.Namespace}
	reads, ctx := errgroup.WithContext(r.Context())
	reads.SetLimit(queriesOfOnePage)
	read := func(into *[]projections.Listing, list func() ([]projections.Listing, error)) {
		reads.Go(func() (err error) { *into, err = list(); return err })
	}
	reads.Go(func() (err error) { situation.Buckets, err = store.Buckets(ctx, situation.Window); return err })
	reads.Go(func() (err error) {
		situation.Failures, err = store.Failures(ctx, frame.Namespace, situation.Window.From, failuresRead)
		return err
	})
	active, troubled := workflows, workflows
	active.Phases, active.Limit = []events.Phase{events.Running, events.Pending}, rowsOfGlance
	troubled.Scope, troubled.Limit = projections.ScopeAll, troublesRead
	troubled.Labels, _ = labels.ParseToRequirements(projections.LabelTrouble) // It is a valid key.
	var troubles [3][]projections.Listing
	read(&situation.Active, func() ([]projections.Listing, error) { return s.Store.List(ctx, active) })
	read(&troubles[0], func() ([]projections.Listing, error) { return s.Store.List(ctx, troubled) })
	for i, kind := range []events.Kind{events.KindCron, events.KindLock} {
		if frame.May("list", kind) {
			read(&troubles[i+1], func() ([]projections.Listing, error) {
				return store.TroubledListings(ctx, kind, frame.Namespace, troublesRead)
			})
		}
	}
	if err := reads.Wait(); err != nil {
		return dashboard.Page{}, err
	}
	situation.Concerns = projections.ConcernsOf(slices.Concat(troubles[:]...), frame.Now)
	return dashboard.Overview(frame, situation), nil
}

// listPageOf reads the page of a list that the address's cursor leads to.
func (s *Server) listPageOf(r *http.Request, query projections.Query) (found dashboard.Found, err error) {
	if err := s.permit(r, may("list", query.Kind), query.Namespace); err != nil {
		return found, err
	}
	q := &queryReader{Values: r.URL.Query()}
	size := cmp.Or(query.Limit, rowsOfPage)
	if query.After, query.Limit = parsed(q, "after", parseCursor), size+1; q.err != nil {
		return found, q.err
	}
	if found.Listings, err = s.Store.List(r.Context(), query); len(found.Listings) > size {
		last := found.Listings[size-1]
		cursor, _ := json.Marshal(projections.Cursor{CreatedAt: last.CreatedAt, UID: last.Stream.UID}) // A stored time always encodes.
		found.Listings, found.Next = found.Listings[:size], base64.RawURLEncoding.EncodeToString(cursor)
	}
	return found, err
}

func labelled(key, value string) (labels.Requirements, error) {
	requirement, err := labels.NewRequirement(key, selection.Equals, []string{value})
	if err != nil {
		return nil, errors.New("is not a name")
	}
	return labels.Requirements{*requirement}, nil
}

func (s *Server) workflowsPage(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
	q := &queryReader{Values: frame.Query}
	query := projections.Query{
		Kind: events.KindWorkflow, Namespace: frame.Namespace, NamePrefix: q.Get("name"), CreatedAfter: q.time("since"), CreatedBefore: q.time("until"),
		Scope: dashboard.Chosen(dashboard.Scopes, q.Get("scope")).Value, Phases: dashboard.Chosen(dashboard.Phases, q.Get("phase")).Value,
		Labels: slices.Concat(
			parsed(q, "label", func(text string) (labels.Requirements, error) { return labels.ParseToRequirements(text) }),
			parsed(q, "template", func(name string) (labels.Requirements, error) { return labelled(spec.LabelTemplate, name) }),
			parsed(q, "cron", func(name string) (labels.Requirements, error) { return labelled(spec.LabelCron, name) }),
		),
	}
	if age := dashboard.Chosen(dashboard.Ages, q.Get("age")).Value; age > 0 && query.CreatedAfter.IsZero() {
		query.CreatedAfter = frame.Now.Add(-age)
	}
	if q.err != nil {
		return dashboard.Workflows(frame, dashboard.Found{Problem: q.err.Error()}), nil
	}
	found, err := s.listPageOf(r, query)
	return dashboard.Workflows(frame, found), err
}

func (s *Server) cronsPage(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
	found, err := s.listPageOf(r, projections.Query{Kind: events.KindCron, Namespace: frame.Namespace, NamePrefix: frame.Query.Get("name")})
	if err != nil {
		return dashboard.Page{}, err
	}
	schedules := make([]dashboard.Schedule, len(found.Listings))
	reads, ctx := errgroup.WithContext(r.Context())
	reads.SetLimit(queriesOfOnePage)
	for i, listing := range found.Listings {
		reads.Go(func() (err error) { schedules[i], err = s.scheduleOf(ctx, listing, dashboard.TicksOfRow); return err })
	}
	if err := reads.Wait(); err != nil {
		return dashboard.Page{}, err
	}
	return dashboard.Crons(frame, found, schedules), nil
}

// scheduleOf reads only the end of a cron's history, so it costs the same at any age.
func (s *Server) scheduleOf(ctx context.Context, listing projections.Listing, ticks int) (dashboard.Schedule, error) {
	state, err := controller.LoadCron(ctx, s.Store, listing.Stream)
	if err != nil {
		return dashboard.Schedule{}, err
	}
	history, err := s.Store.Events(ctx, listing.Stream.UID, max(0, state.Version-ticks*eventsOfTick), 0)
	return dashboard.Schedule{State: state, Ticks: projections.TicksOf(history, ticks)}, err
}

func (s *Server) templatesPage(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
	query := projections.Query{Kind: dashboard.Chosen(dashboard.TemplateKinds, frame.Query.Get("kind")).Value, NamePrefix: frame.Query.Get("name"), WithManifest: true}
	if query.Kind == events.KindTemplate {
		query.Namespace = frame.Namespace
	}
	found, err := s.listPageOf(r, query)
	return dashboard.Templates(frame, found), err
}

func (s *Server) locksPage(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
	found, err := s.listPageOf(r, projections.Query{Kind: events.KindLock, Namespace: frame.Namespace})
	return dashboard.Locks(frame, found, func(namespace string) bool { return s.permit(r, may("list", events.KindWorkflow), namespace) == nil }), err
}

func (s *Server) auditPage(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
	inNamespace(r, frame)
	query, withheld, err := s.readAuditQuery(r)
	if refusal, refused := errors.AsType[*Error](err); refused && refusal.Code == codeInvalid {
		return dashboard.Audit(frame, projections.AuditPage{}, auditedKinds, refusal.Message), nil
	} else if err != nil {
		return dashboard.Page{}, err
	}
	query.Limit = 2 * rowsOfPage
	found, err := s.dashboardStore().LatestAudit(r.Context(), query)
	found.Withheld = withheld
	return dashboard.Audit(frame, found, auditedKinds, ""), err
}
