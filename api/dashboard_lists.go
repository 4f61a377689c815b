package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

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
	FailedSteps(ctx context.Context, uids []string) (map[string]projections.FailedStep, error)
	TroubledListings(ctx context.Context, kind events.Kind, namespace string, limit int) ([]projections.Listing, error)
	LatestAudit(ctx context.Context, query projections.AuditQuery) (projections.AuditPage, error)
}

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
	store, workflows := s.Store, projections.Query{Kind: events.KindWorkflow, Namespace: frame.Namespace}
	reads, ctx := errgroup.WithContext(r.Context())
	reads.SetLimit(queriesOfOnePage)
	read := func(into *[]projections.Listing, list func() ([]projections.Listing, error)) {
		reads.Go(func() (err error) { *into, err = list(); return err })
	}
	reads.Go(func() (err error) { situation.Buckets, err = store.Buckets(ctx, situation.Window); return err })
	active, failed, troubled := workflows, workflows, workflows
	failed.Scope, failed.Phases, failed.CreatedAfter, failed.Limit = projections.ScopeAll, []events.Phase{events.Failed, events.Error}, situation.Window.From, failuresRead
	reads.Go(func() error {
		listings, err := s.Store.List(ctx, failed)
		if err == nil {
			situation.Failures, err = s.failuresOf(ctx, listings)
		}
		return err
	})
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

// failuresOf says why those of the workflows have failed that have.
func (s *Server) failuresOf(ctx context.Context, listings []projections.Listing) (failures []projections.Failure, err error) {
	listings = slices.DeleteFunc(slices.Clone(listings), func(l projections.Listing) bool { return !l.Phase.Unsuccessful() })
	if len(listings) == 0 {
		return nil, nil
	}
	var uids []string
	for _, listing := range listings {
		uids = append(uids, listing.Stream.UID)
	}
	steps, err := s.Store.FailedSteps(ctx, uids)
	for _, listing := range listings {
		failures = append(failures, projections.FailureOf(listing, steps[listing.Stream.UID]))
	}
	return failures, err
}

// listPageOf reads the page of a list that the address's cursor leads to.
func (s *Server) listPageOf(r *http.Request, query projections.Query) (found dashboard.Found, err error) {
	if err := s.permit(r, may("list", query.Kind), query.Namespace); err != nil {
		return found, err
	}
	q := &queryReader{Values: r.URL.Query()}
	if query.After, query.Limit = parsed(q, "after", parseCursor), rowsOfPage+1; q.err != nil {
		return found, q.err
	}
	if found.Listings, err = s.Store.List(r.Context(), query); len(found.Listings) > rowsOfPage {
		last := found.Listings[rowsOfPage-1]
		cursor, _ := json.Marshal(projections.Cursor{CreatedAt: last.CreatedAt, UID: last.Stream.UID}) // A stored time always encodes.
		found.Listings, found.Next = found.Listings[:rowsOfPage], base64.RawURLEncoding.EncodeToString(cursor)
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
			parsed(q, "label", parseLabels),
			parsed(q, "template", func(name string) (labels.Requirements, error) { return labelled(spec.LabelTemplate, name) }),
			parsed(q, "cron", func(name string) (labels.Requirements, error) { return labelled(spec.LabelCron, name) }),
		),
	}
	if age := dashboard.Chosen(dashboard.Ages, q.Get("age")).Value; age > 0 && query.CreatedAfter.IsZero() {
		query.CreatedAfter = frame.Now.Add(-age)
	}
	if q.err != nil {
		return dashboard.Workflows(frame, dashboard.Found{Problem: q.err.Error()}), nil //nolint:nilerr // It is shown under the filters, to be mended there.
	}
	found, err := s.listPageOf(r, query)
	if err == nil {
		found.Failures, err = s.failuresOf(r.Context(), found.Listings)
	}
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
	return dashboard.Locks(frame, found, func(namespace string) bool { return s.seesWorkflowsOf(r, namespace) }), err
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
	found, err := s.Store.LatestAudit(r.Context(), query)
	found.Withheld = withheld
	return dashboard.Audit(frame, s.hideHoldersInAudit(r, found), auditedKinds, ""), err
}
