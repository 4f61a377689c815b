package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// What one look at the crons that a tick waits for reads at most. A longer cycle ends by its timeouts.
const (
	cronsSearched                   = 200
	eventsRecalled, eventsPerRecall = 10_000, 500
)

// awaitedCrons reads what a cron's waiting ticks are judged by.
type awaitedCrons struct{ store Store }

// release judges the waiting ticks. The cron's notices must have been read before, so that what it misses leaves one.
func (a awaitedCrons) release(ctx context.Context, state *cron.State, now time.Time) ([]events.Record, error) {
	if !state.IsWaiting() {
		return nil, nil
	}
	streams, awaits, err := a.search(ctx, state)
	if err != nil {
		return nil, err
	}
	seen := cron.Sighting{Cycle: cron.CycleThrough(state.Stream.Name, awaits)}
	seen.Own, err = runStatuses(ctx, a.store, state.WaitingRunUIDs())
	if err != nil {
		return nil, err
	}
	for _, name := range state.Awaits() {
		awaited := state.Await(name, nil)
		if stream, exists := streams[name]; exists && seen.Cycle == nil {
			awaited, err = a.read(ctx, state, stream)
			if err != nil {
				return nil, fmt.Errorf("read cron %s: %w", name, err)
			}
		}
		seen.Awaited = append(seen.Awaited, awaited)
	}
	return state.Release(now, seen), nil
}

// search finds the live crons that one waits for, directly or through others, and those that each of them names.
func (a awaitedCrons) search(ctx context.Context, state *cron.State) (map[string]events.Stream, map[string][]string, error) {
	streams, awaits := map[string]events.Stream{}, map[string][]string{state.Stream.Name: state.Awaits()}
	for names := state.Awaits(); len(names) > 0 && len(awaits) < cronsSearched; names = names[1:] {
		name := names[0]
		if _, isKnown := awaits[name]; isKnown {
			continue
		}
		listing, err := a.store.Find(ctx, events.KindCron, state.Stream.Namespace, name, false)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, nil, fmt.Errorf("find cron %s: %w", name, err)
		}
		awaits[name] = projections.CronsAwaitedBy(listing)
		if listing.Live {
			streams[name] = listing.Stream
		}
		names = append(names, awaits[name]...)
	}
	return streams, awaits, nil
}

func (a awaitedCrons) read(ctx context.Context, state *cron.State, stream events.Stream) (*cron.Awaited, error) {
	other, err := LoadCron(ctx, a.store, stream)
	if err != nil {
		return nil, err
	}
	awaited := state.Await(stream.Name, other)
	awaited.Runs, err = runStatuses(ctx, a.store, awaited.RunUIDs())
	since := awaited.UnrunSince()
	if err != nil || since.IsZero() {
		return awaited, err
	}
	for end := other.Version; end > max(0, other.Version-eventsRecalled); end -= eventsPerRecall {
		after := max(0, end-eventsPerRecall)
		records, err := a.store.Events(ctx, stream.UID, after, end-after)
		if err != nil {
			return nil, err
		}
		for _, record := range slices.Backward(records) {
			awaited.Recall(record.Event)
		}
		if len(records) == 0 || records[0].Time.Before(since) {
			break
		}
	}
	return awaited, nil
}
