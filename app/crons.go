package app

import (
	"context"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Crons takes users' commands to crons.
type Crons struct {
	guard  guard
	store  Store
	engine *controller.Controller
	finder finder
}

// Suspend lets ticks pass without a run.
func (c *Crons) Suspend(ctx context.Context, caller *Caller, ref Ref) (Written, error) {
	return c.patch(ctx, caller, ref, cron.Suspend)
}

// Resume undoes Suspend.
func (c *Crons) Resume(ctx context.Context, caller *Caller, ref Ref) (Written, error) {
	return c.patch(ctx, caller, ref, cron.Resume)
}

func (c *Crons) patch(ctx context.Context, caller *Caller, ref Ref, command cron.Command) (Written, error) {
	if err := c.guard.requireOn(ctx, caller, "patch", events.KindCron, ref); err != nil {
		return Written{}, err
	}
	return c.execute(ctx, caller, ref, command)
}

// Backfill is a range of a cron's times.
type Backfill = cron.Backfill

// BackfillRequest names a cron.
type BackfillRequest struct {
	Ref
	Backfill Backfill
	// DryRun queues nothing.
	DryRun bool
}

// Backfill queues a run for each time in a range that has had none.
func (c *Crons) Backfill(ctx context.Context, caller *Caller, request BackfillRequest) (queued projections.Backfilled, _ error) {
	if err := c.guard.require(ctx, caller, May("create", events.KindWorkflow), request.Ref); err != nil {
		return queued, err
	}
	runs, err := c.runsAround(ctx, request)
	if err != nil {
		return queued, err
	}
	_, err = c.execute(ctx, caller, request.Ref, func(state *cron.State, now time.Time) (events.Event, error) {
		all, err := request.Backfill.Plan(state, now)
		queued = projections.Backfilled{CronBackfillRequested: all}
		if err != nil {
			return nil, err
		}
		queued.Times = cron.WithoutThoseRun(state, all.Times, runs)
		queued.AlreadyRun = len(all.Times) - len(queued.Times)
		if request.DryRun || len(queued.Times) == 0 {
			return nil, nil
		}
		return queued.CronBackfillRequested, nil
	})
	return queued, err
}

// runsAround may miss a run that has just started. Its tick is then skipped when its turn comes.
func (c *Crons) runsAround(ctx context.Context, request BackfillRequest) ([]events.Run, error) {
	listing, err := c.finder.findLive(ctx, events.KindCron, request.Ref, false)
	if err != nil {
		return nil, err
	}
	state, err := controller.LoadCron(ctx, c.store, listing.Stream)
	if err != nil {
		return nil, err
	}
	planned, err := request.Backfill.Plan(state, c.store.Now())
	if err != nil {
		return nil, err
	}
	first, last := cron.NamesAround(state, planned.Times)
	return c.store.RunsNamedBetween(ctx, listing.Stream.Namespace, first, last, 4*cron.MaxBacklog)
}

// CancelBackfill drops the ticks that backfills have queued, and gives the event that counts them.
func (c *Crons) CancelBackfill(ctx context.Context, caller *Caller, ref Ref) (cancelled events.CronBackfillCancelled, _ error) {
	if err := c.guard.require(ctx, caller, May("create", events.KindWorkflow), ref); err != nil {
		return cancelled, err
	}
	_, err := c.execute(ctx, caller, ref, func(state *cron.State, now time.Time) (events.Event, error) {
		event, err := cron.CancelBackfill(state, now)
		cancelled, _ = event.(events.CronBackfillCancelled) // Without a backfill there is none.
		return event, err
	})
	return cancelled, err
}

// Of a cron's past and of its future, a summary has this many ticks.
const lastTicksSummed, nextTicksSummed = 10, 3

// Summary gives a live cron's last ticks and its next.
func (c *Crons) Summary(ctx context.Context, caller *Caller, ref Ref) (none projections.CronSummary, _ error) {
	if err := c.guard.requireOn(ctx, caller, "get", events.KindCron, ref); err != nil {
		return none, err
	}
	listing, err := c.finder.findLive(ctx, events.KindCron, ref, false)
	if err != nil {
		return none, err
	}
	schedule, err := scheduleOf(ctx, c.store, listing.Stream, lastTicksSummed)
	if err != nil {
		return none, err
	}
	state := schedule.State
	return projections.CronSummary{
		RecentTicks: schedule.RecentTicks, Next: projections.NextTicks(state, c.store.Now(), nextTicksSummed),
		Queued: len(state.Backlog), Stopped: state.Stopped, SuspendedAt: state.SuspendedAt,
	}, nil
}

func (c *Crons) execute(ctx context.Context, caller *Caller, ref Ref, command cron.Command) (Written, error) {
	listing, err := c.finder.findLive(ctx, events.KindCron, ref, false)
	if err != nil {
		return Written{}, err
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	check := func(state *cron.State) error { return Preconditions{}.check(state.Stream, state.Version, state.Live) }
	listing, err = commandCronIf(ctx, c.engine, listing.Stream, caller.Name, check, command)
	return Written{Listing: listing}, about(events.KindCron, ref.Name, err)
}

// commandCronIf checks the state that the command is decided on. A check that fails is answered only once a commit has
// shown that state to be the latest.
func commandCronIf(
	ctx context.Context, engine *controller.Controller, stream events.Stream, actor string,
	check func(*cron.State) error, command cron.Command,
) (projections.Listing, error) {
	var refusal error
	listing, err := engine.Crons.Command(ctx, stream, actor, func(state *cron.State, now time.Time) (events.Event, error) {
		refusal = check(state)
		if refusal != nil {
			return nil, nil //nolint:nilerr // A commit without events checks the version.
		}
		return command(state, now)
	})
	if err != nil {
		return listing, err
	}
	return listing, refusal
}
