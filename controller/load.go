package controller

import (
	"cmp"
	"context"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// LoadWorkflow folds a workflow's whole history.
func LoadWorkflow(ctx context.Context, store Store, stream events.Stream) (*workflow.State, error) {
	state := workflow.New(stream)
	return state, CatchUp(ctx, store, stream.UID, 0, state.Apply)
}

// LoadCron folds a cron's history from its last checkpoint.
func LoadCron(ctx context.Context, store Store, stream events.Stream) (*cron.State, error) {
	checkpoint, err := store.Checkpoint(ctx, stream.UID)
	if err != nil {
		return nil, err
	}
	state := projections.CronFrom(stream, checkpoint)
	return state, CatchUp(ctx, store, stream.UID, state.Version, state.Apply)
}

// CatchUp applies a stream's records after a version, a page at a time so that only the state is held whole.
func CatchUp(ctx context.Context, store Store, uid string, after int, apply func(events.Record)) error {
	const page = 5_000
	for {
		records, err := store.Events(ctx, uid, after, page)
		for _, record := range records {
			apply(record)
			after = record.Version
		}
		if err != nil || len(records) < page {
			return err
		}
	}
}

// LoadLock folds a lock's history from its last checkpoint. One that nobody has ever claimed has none.
func LoadLock(ctx context.Context, store Store, name lock.Name) (*lock.State, error) {
	stream := name.Stream()
	checkpoint, err := store.Checkpoint(ctx, stream.UID)
	if err != nil {
		return nil, err
	}
	state := projections.LockFrom(stream, checkpoint)
	return state, CatchUp(ctx, store, stream.UID, state.Version, state.Apply)
}

// Explain says what a workflow or a cron is waiting for.
func Explain(ctx context.Context, store Store, stream events.Stream) (projections.Explanation, error) {
	heads, err := store.Heads(ctx, stream.UID)
	if err != nil || len(heads) == 0 {
		return projections.Explanation{}, cmp.Or(err, ErrNotFound)
	}
	if stream.Kind == events.KindCron {
		state, err := LoadCron(ctx, store, stream)
		if err != nil {
			return projections.Explanation{}, err
		}
		return projections.ExplainCron(state, heads[0].WakeAt), nil
	}
	state, err := LoadWorkflow(ctx, store, stream)
	var locks []*lock.State
	for _, name := range state.AwaitedLocks() {
		awaited, lockErr := LoadLock(ctx, store, lock.ParseName(name))
		locks, err = append(locks, awaited), cmp.Or(err, lockErr)
	}
	if err != nil {
		return projections.Explanation{}, err
	}
	return projections.ExplainWorkflow(state, store.Now(), heads[0].WakeAt, locks...), nil
}
