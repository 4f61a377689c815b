package app

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// What one overview reads at most.
const (
	RowsOfPage, rowsOfGlance = 50, 6
	FailuresRead, urgentRead = 200, 200
	queriesOfOnePage         = 3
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
	// Failures are the latest to have happened in the window.
	Failures []projections.Failure
	// Active are the latest of the unfinished workflows.
	Active []projections.Listing
}

// Situation is that of the window's namespaces.
func (o *Overviews) Situation(ctx context.Context, caller *Caller, window projections.Window) (Situation, error) {
	namespaces := namespacesOf(window.Namespace, window.Among)
	if err := o.guard.requireAmong(ctx, caller, May("list", events.KindWorkflow), Ref{}, namespaces); err != nil {
		return Situation{}, err
	}
	active := projections.Query{Kind: events.KindWorkflow, Phases: []events.Phase{events.Running, events.Pending}, Limit: rowsOfGlance}
	situation := Situation{Window: window}
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(queriesOfOnePage)
	gather(reads, &situation.Buckets, func() ([]projections.Bucket, error) { return o.store.Buckets(reading, window) })
	gather(reads, &situation.Failures, func() ([]projections.Failure, error) {
		failed, err := o.store.LatestFailures(reading, namespaces, window.From, FailuresRead)
		if err != nil {
			return nil, err
		}
		return o.failuresOf(reading, failed)
	})
	gather(reads, &situation.Active, func() ([]projections.Listing, error) { return listerOf(o.store).across(namespaces)(reading, active) })
	err := reads.Wait()
	return situation, err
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

// ListPage asks for the page that the query's cursor leads to. Among narrows a query without a namespace.
type ListPage struct {
	projections.Query
	Among []string
}

// List passes over those of several namespaces where the caller may not list the kind. The first page also has all the
// crons, locks or notifiers that need a look, wherever their place in the list is.
func (o *Overviews) List(ctx context.Context, caller *Caller, request ListPage) (found Found, _ error) {
	query, namespaces := request.Query, namespacesOf(request.Namespace, request.Among)
	if permitted := o.whereMayList(ctx, caller, query.Kind, namespaces); len(permitted) > 0 {
		namespaces = permitted
	}
	if err := o.guard.requireAmong(ctx, caller, May("list", query.Kind), Ref{Name: query.NamePrefix}, namespaces); err != nil {
		return found, err
	}
	query.Limit = RowsOfPage
	claim := o.folds.reads.budget.Lists.Claim()
	defer claim.Release()
	next, err := eachPage(ctx, countedLister(o.store, claim).across(namespaces), query, func(page []projections.Listing) error {
		found.Listings = page
		return nil
	})
	found.Next = continueAt(next)
	if err == nil && query.After.UID == "" && found.Next != "" {
		found.Listings, err = o.withUrgent(ctx, found.Listings, query, namespaces)
	}
	if err != nil {
		return found, err
	}
	if err := o.redact(ctx, caller, found.Listings); err != nil {
		return found, err
	}
	found.Failures, err = o.failuresOf(ctx, found.Listings)
	return found, err
}

func (o *Overviews) withUrgent(
	ctx context.Context, page []projections.Listing, query projections.Query, namespaces []string,
) (_ []projections.Listing, err error) {
	var urgent []projections.Listing
	switch query.Kind {
	case events.KindLock:
		urgent, err = o.store.AwaitedLocks(ctx, namespaces, urgentRead)
	case events.KindCron, events.KindNotifier, events.KindBinding:
		urgent, err = o.store.TroubledListings(ctx, query.Kind, namespaces, urgentRead)
	}
	urgent = slices.DeleteFunc(urgent, func(l projections.Listing) bool { return !strings.HasPrefix(l.Stream.Name, query.NamePrefix) })
	return eachOnce(append(page, urgent...)), err
}

func (o *Overviews) find(
	ctx context.Context, caller *Caller, kind events.Kind, ref Ref, withManifest bool,
) (projections.Listing, error) {
	if err := o.guard.require(ctx, caller, May("get", kind), ref); err != nil {
		return projections.Listing{}, err
	}
	return o.finder.find(ctx, kind, ref, withManifest)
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
	shown.Runs, err = o.runsOf(ctx, caller, shown.Listing, request.RunsIn, rowsOfGlance)
	return shown, err
}

// runsOf gives a template's or a cron's latest runs, and none of an earlier or a later one that has had its name. It
// gives none to a caller who may not list them.
func (o *Overviews) runsOf(ctx context.Context, caller *Caller, of projections.Listing, namespace string, limit int) (Found, error) {
	own, unfit := Labelled(projections.LabelOfRuns(of.Stream.Kind), of.Stream.Name)
	if unfit != nil || !o.guard.permits(ctx, caller, May("list", events.KindWorkflow), namespace) {
		return Found{}, nil //nolint:nilerr // No run can have such a label.
	}
	query := projections.Query{
		Kind: events.KindWorkflow, Scope: projections.ScopeAll, Namespace: namespace, Labels: own, Limit: limit,
		CreatedAfter: of.CreatedAt.Add(-time.Microsecond),
	}
	if !of.Live {
		last, err := o.store.Events(ctx, of.Stream.UID, of.Version-1, 1)
		if err != nil || len(last) == 0 {
			return Found{}, err
		}
		query.CreatedBefore = last[0].Time
	}
	return o.withFailures(ctx, query)
}

// Labelled selects by one label's value.
func Labelled(key, value string) (labels.Requirements, error) {
	requirement, err := labels.NewRequirement(key, selection.Equals, []string{value})
	if err != nil {
		return nil, errors.New("is not a name")
	}
	return labels.Requirements{*requirement}, nil
}
