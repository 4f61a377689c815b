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

// Backfill queues a run for each time in a range, and gives the event that says which.
func (c *Crons) Backfill(ctx context.Context, caller *Caller, request BackfillRequest) (queued events.Event, _ error) {
	if err := c.guard.require(ctx, caller, May("create", events.KindWorkflow), request.Ref); err != nil {
		return nil, err
	}
	_, err := c.execute(ctx, caller, request.Ref, func(state *cron.State, now time.Time) (_ events.Event, err error) {
		queued, err = request.Backfill.Command(state, now)
		if request.DryRun {
			return nil, err
		}
		return queued, err
	})
	return queued, err
}

// CancelBackfill drops the ticks that backfills have queued, and gives the event that counts them.
func (c *Crons) CancelBackfill(ctx context.Context, caller *Caller, ref Ref) (cancelled events.CronBackfillCancelled, _ error) {
	if err := c.guard.require(ctx, caller, May("create", events.KindWorkflow), ref); err != nil {
		return cancelled, err
	}
	_, err := c.execute(ctx, caller, ref, func(state *cron.State, now time.Time) (events.Event, error) {
		cancelled.Ticks = cron.TicksToBackfill(state.Backlog)
		return cron.CancelBackfill(state, now)
	})
	return cancelled, err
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
