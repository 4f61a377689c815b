package app

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// What one overview reads at most.
const (
	RowsOfPage, rowsOfGlance       = 50, 6
	failuresRead                   = 200
	eventsOfTick, queriesOfOnePage = 4, 3
)

// Overviews gathers what a person is shown at once, as on a page of the dashboard.
type Overviews struct {
	guard    guard
	store    Store
	finder   finder
	folds    *folds
	redactor redactor
}

// Situation is how a namespace is doing.
type Situation struct {
	Window  projections.Window
	Buckets []projections.Bucket
	// Failures are the latest of the window's.
	Failures []projections.Failure
	// Active are the latest of the unfinished workflows.
	Active []projections.Listing
}

// Situation is that of the window's namespace.
func (o *Overviews) Situation(ctx context.Context, caller *Caller, window projections.Window) (Situation, error) {
	namespace := window.Namespace
	if err := o.guard.require(ctx, caller, May("list", events.KindWorkflow), Ref{Namespace: namespace}); err != nil {
		return Situation{}, err
	}
	workflows := projections.Query{Kind: events.KindWorkflow, Namespace: namespace}
	active, failed := workflows, workflows
	active.Phases, active.Limit = []events.Phase{events.Running, events.Pending}, rowsOfGlance
	failed.Scope, failed.Phases = projections.ScopeAll, []events.Phase{events.Failed, events.Error}
	failed.CreatedAfter, failed.Limit = window.From, failuresRead

	situation := Situation{Window: window}
	var failing Found
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(queriesOfOnePage)
	gather(reads, &situation.Buckets, func() ([]projections.Bucket, error) { return o.store.Buckets(reading, window) })
	gather(reads, &failing, func() (Found, error) { return o.withFailures(reading, failed) })
	gather(reads, &situation.Active, func() ([]projections.Listing, error) { return o.store.List(reading, active) })
	if err := reads.Wait(); err != nil {
		return Situation{}, err
	}
	situation.Failures = failing.Failures
	return situation, nil
}

func gather[T any](reads *errgroup.Group, into *T, read func() (T, error)) {
	reads.Go(func() (err error) {
		*into, err = read()
		return err
	})
}

func (o *Overviews) redact(ctx context.Context, caller *Caller, listings []projections.Listing) (err error) {
	for i, listing := range listings {
		listings[i].Status, err = o.redactor.status(ctx, caller, listing.Stream.Kind, listing.Status)
		if err != nil {
			return err
		}
	}
	return nil
}

// Found is some listings, with why those have failed that have, and the token of the page after them.
type Found struct {
	Listings []projections.Listing
	Failures []projections.Failure
	Next     string
}

func (o *Overviews) withFailures(ctx context.Context, query projections.Query) (found Found, err error) {
	found.Listings, err = o.store.List(ctx, query)
	if err != nil {
		return found, err
	}
	found.Failures, err = o.failuresOf(ctx, found.Listings)
	return found, err
}

func (o *Overviews) failuresOf(ctx context.Context, listings []projections.Listing) (failures []projections.Failure, _ error) {
	listings = slices.DeleteFunc(slices.Clone(listings), func(l projections.Listing) bool { return !l.Phase.Unsuccessful() })
	if len(listings) == 0 {
		return nil, nil
	}
	var uids []string
	for _, listing := range listings {
		uids = append(uids, listing.Stream.UID)
	}
	steps, err := o.store.FailedSteps(ctx, uids)
	for _, listing := range listings {
		failures = append(failures, projections.FailureOf(listing, steps[listing.Stream.UID]))
	}
	return failures, err
}

// List gives the page of a list that the query's cursor leads to.
func (o *Overviews) List(ctx context.Context, caller *Caller, query projections.Query) (found Found, _ error) {
	in := Ref{Namespace: query.Namespace, Name: query.NamePrefix}
	if err := o.guard.require(ctx, caller, May("list", query.Kind), in); err != nil {
		return found, err
	}
	query.Limit = RowsOfPage
	claim := o.folds.reads.budget.Lists.Claim()
	defer claim.Release()
	next, err := eachPage(ctx, countedLister(o.store, claim), query, func(page []projections.Listing) error {
		found.Listings = page
		return o.redact(ctx, caller, page)
	})
	if err != nil {
		return found, err
	}
	found.Next = continueAt(next)
	found.Failures, err = o.failuresOf(ctx, found.Listings)
	return found, err
}

// Schedule is a cron with its latest ticks.
type Schedule struct {
	State *cron.State
	Ticks []projections.Tick
	// Chain is nil in a list, and for a cron that stands alone.
	Chain *projections.Chain
}

// SchedulesRequest selects crons, and says how many ticks to give of each.
type SchedulesRequest struct {
	Query projections.Query
	Ticks int
}

// Schedules gives a page of crons, and the schedule of each.
func (o *Overviews) Schedules(ctx context.Context, caller *Caller, request SchedulesRequest) (Found, []Schedule, error) {
	request.Query.Kind = events.KindCron
	found, err := o.List(ctx, caller, request.Query)
	if err != nil {
		return found, nil, err
	}
	schedules := make([]Schedule, len(found.Listings))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(queriesOfOnePage)
	for i, listing := range found.Listings {
		gather(reads, &schedules[i], func() (Schedule, error) { return o.scheduleOf(ctx, listing.Stream, request.Ticks) })
	}
	return found, schedules, reads.Wait()
}

// ScheduleRequest names a cron, and says how many ticks to give.
type ScheduleRequest struct {
	Ref
	Ticks int
}

// Schedule gives one cron, live or removed.
func (o *Overviews) Schedule(ctx context.Context, caller *Caller, request ScheduleRequest) (Schedule, error) {
	listing, err := o.find(ctx, caller, events.KindCron, request.Ref, false)
	if err != nil {
		return Schedule{}, err
	}
	schedule, err := o.scheduleOf(ctx, listing.Stream, request.Ticks)
	if err == nil {
		schedule.Chain, err = chainOf(ctx, o.guard, o.store, caller, listing)
	}
	return schedule, err
}

func (o *Overviews) find(
	ctx context.Context, caller *Caller, kind events.Kind, ref Ref, withManifest bool,
) (projections.Listing, error) {
	if err := o.guard.require(ctx, caller, May("get", kind), ref); err != nil {
		return projections.Listing{}, err
	}
	return o.finder.find(ctx, kind, ref, withManifest)
}

// scheduleOf reads only the end of a cron's history, so it costs the same at any age.
func (o *Overviews) scheduleOf(ctx context.Context, stream events.Stream, ticks int) (Schedule, error) {
	state, err := controller.LoadCron(ctx, o.store, stream)
	if err != nil {
		return Schedule{}, err
	}
	records, err := o.store.Events(ctx, stream.UID, max(0, state.Version-ticks*eventsOfTick), 0)
	return Schedule{State: state, Ticks: projections.TicksOf(records, ticks)}, err
}

// TemplateRequest names a stored template. It is given with Versions of its edits, among which Version if that is set,
// and with its latest runs in a namespace.
type TemplateRequest struct {
	Kind events.Kind
	Ref
	Version, Versions int
	RunsIn            string
}

// Template is a stored template with some of its history, and its runs if the caller may list them.
type Template struct {
	Listing projections.Listing
	History []events.Record
	Runs    Found
}

// Template gives one more version than is asked for, so that the earliest has one to differ from.
func (o *Overviews) Template(ctx context.Context, caller *Caller, request TemplateRequest) (shown Template, err error) {
	shown.Listing, err = o.find(ctx, caller, request.Kind, request.Ref, true)
	if err != nil {
		return shown, err
	}
	stream, after := shown.Listing.Stream, max(0, shown.Listing.Version-request.Versions-1)
	if request.Version > 0 && request.Version <= after+1 {
		after = max(0, request.Version-request.Versions-1)
	}
	shown.History, err = o.store.Events(ctx, stream.UID, after, request.Versions+1)
	if err != nil {
		return shown, err
	}
	label := spec.LabelTemplate
	if request.Kind == events.KindClusterTemplate {
		label = spec.LabelClusterTemplate
	}
	own, unfit := Labelled(label, stream.Name)
	if unfit == nil && o.guard.permits(ctx, caller, May("list", events.KindWorkflow), request.RunsIn) {
		shown.Runs, err = o.withFailures(ctx, projections.Query{
			Kind: events.KindWorkflow, Scope: projections.ScopeAll, Namespace: request.RunsIn, Labels: own, Limit: rowsOfGlance,
		})
	}
	return shown, err
}

// Labelled selects by one label's value.
func Labelled(key, value string) (labels.Requirements, error) {
	requirement, err := labels.NewRequirement(key, selection.Equals, []string{value})
	if err != nil {
		return nil, errors.New("is not a name")
	}
	return labels.Requirements{*requirement}, nil
}
