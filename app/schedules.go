package app

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// A tick has about eventsOfTick events. mostTickEvents reaches back past the largest backfill.
const eventsOfTick, mostTickEvents = 4, 5 * cron.MaxBacklog

// Schedule is a cron with its latest ticks.
type Schedule struct {
	State *cron.State
	projections.RecentTicks
}

// SchedulesRequest selects crons, and says how many ticks to give of each.
type SchedulesRequest struct {
	ListPage
	Ticks int
}

// Schedules gives a page of crons, and the schedule of each.
func (o *Overviews) Schedules(ctx context.Context, caller *Caller, request SchedulesRequest) (Found, []Schedule, error) {
	request.Kind = events.KindCron
	found, err := o.List(ctx, caller, request.ListPage)
	if err != nil {
		return found, nil, err
	}
	schedules := make([]Schedule, len(found.Listings))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(queriesOfOnePage)
	for i, listing := range found.Listings {
		gather(reads, &schedules[i], func() (Schedule, error) { return scheduleOf(ctx, o.store, listing.Stream, request.Ticks) })
	}
	return found, schedules, reads.Wait()
}

// ScheduleRequest names a cron, and says how many ticks to give.
type ScheduleRequest struct {
	Ref
	Ticks int
}

// Cron is all that a cron's page shows.
type Cron struct {
	Schedule
	// Chain is nil for a cron that stands alone.
	Chain *projections.Chain
	// Arguments are those of its runs, with its template's if the caller may read that.
	Arguments []spec.Parameter
	// Runs are the latest, scheduled or not, if the caller may list them.
	Runs Found
}

// Cron gives one, live or removed.
func (o *Overviews) Cron(ctx context.Context, caller *Caller, request ScheduleRequest) (shown Cron, _ error) {
	listing, err := o.find(ctx, caller, events.KindCron, request.Ref, false)
	if err != nil {
		return shown, err
	}
	shown.Schedule, err = scheduleOf(ctx, o.store, listing.Stream, request.Ticks)
	if err != nil {
		return shown, err
	}
	shown.Chain, err = chainOf(ctx, o.guard, o.store, caller, listing)
	if err != nil {
		return shown, err
	}
	shown.Runs, err = o.runsOf(ctx, caller, listing, request.Namespace, rowsOfGlance)
	if err != nil || shown.State.Manifest == nil {
		return shown, err
	}
	shown.Arguments, err = o.argumentsOf(ctx, caller, request.Namespace, &shown.State.Manifest.Spec.WorkflowSpec)
	return shown, err
}

func (o *Overviews) argumentsOf(ctx context.Context, caller *Caller, namespace string, runs *spec.WorkflowSpec) ([]spec.Parameter, error) {
	if runs.WorkflowTemplateRef == nil {
		return runs.Arguments.Parameters, nil
	}
	origin := runs.WorkflowTemplateRef.Origin()
	in := Ref{Namespace: namespace, Name: origin.Name}
	if origin.Kind == events.KindClusterTemplate {
		in.Namespace = ""
	}
	listing, err := o.find(ctx, caller, origin.Kind, in, true)
	if err != nil && !errors.Is(err, ErrNotFound) && !HasCode(err, CodeForbidden) {
		return nil, err
	}
	var stored spec.WorkflowTemplate
	if listing.Live && json.Unmarshal(listing.Manifest, &stored) == nil {
		if merged, err := runs.Merged(spec.Library{origin: &stored.Spec}); err == nil {
			runs = merged
		}
	}
	return runs.Arguments.Parameters, nil
}

// scheduleOf reads only the end of a cron's history, so it costs the same at any age.
func scheduleOf(ctx context.Context, store Store, stream events.Stream, ticks int) (Schedule, error) {
	state, err := controller.LoadCron(ctx, store, stream)
	if err != nil {
		return Schedule{}, err
	}
	var records []events.Record
	for until, count := state.Version, ticks*eventsOfTick; until > 0 && len(records) < mostTickEvents; count *= 4 {
		after := max(0, until-min(count, mostTickEvents-len(records)))
		earlier, err := store.Events(ctx, stream.UID, after, until-after)
		if err != nil {
			return Schedule{}, err
		}
		earlier = slices.DeleteFunc(earlier, func(record events.Record) bool { return record.Version > until })
		records = append(earlier, records...)
		wasTrimmed := len(earlier) < until-after
		if wasTrimmed || projections.CountScheduledTicks(records) >= ticks {
			break
		}
		until = after
	}
	return Schedule{state, projections.RecentTicksOf(state, records, ticks, store.Now())}, nil
}
