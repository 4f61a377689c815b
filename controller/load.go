package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// LoadWorkflow folds a workflow's whole history. It gives ErrNotFound if there is none, as after a purge.
func LoadWorkflow(ctx context.Context, store Histories, stream events.Stream) (*workflow.State, error) {
	state := workflow.New(stream)
	err := Follow(ctx, store, stream.UID, &state.Tip, state.Apply)
	if err == nil && state.Version == 0 {
		err = ErrNotFound
	}
	return state, err
}

// LoadCron folds a cron's history from its last checkpoint. It gives ErrNotFound if there is none.
func LoadCron(ctx context.Context, store Histories, stream events.Stream) (*cron.State, error) {
	checkpoint, err := store.Checkpoint(ctx, stream.UID)
	if err != nil {
		return nil, err
	}
	state := projections.CronFrom(stream, checkpoint)
	state.Tip = events.Tip{Version: state.Version}
	err = Follow(ctx, store, stream.UID, &state.Tip, state.Apply)
	if err == nil && state.Version == 0 {
		err = ErrNotFound
	}
	return state, err
}

// LoadLock folds a lock's history from its last checkpoint. One that nobody has ever requested has none.
func LoadLock(ctx context.Context, store Histories, name lock.Name) (*lock.State, error) {
	stream := name.Stream()
	checkpoint, err := store.Checkpoint(ctx, stream.UID)
	if err != nil {
		return nil, err
	}
	state := projections.LockFrom(stream, checkpoint)
	state.Tip = events.Tip{Version: state.Version}
	return state, Follow(ctx, store, stream.UID, &state.Tip, state.Apply)
}

func readHead(ctx context.Context, store Store, uid string) (Head, error) {
	heads, err := store.Heads(ctx, uid)
	if err != nil {
		return Head{}, err
	}
	if len(heads) == 0 {
		return Head{}, ErrNotFound
	}
	return heads[0], nil
}

// Explain says what a workflow or a cron is waiting for.
func Explain(ctx context.Context, store Store, stream events.Stream) (projections.Explanation, error) {
	head, err := readHead(ctx, store, stream.UID)
	if err != nil {
		return projections.Explanation{}, err
	}
	if stream.Kind == events.KindCron {
		state, err := LoadCron(ctx, store, stream)
		if err != nil {
			return projections.Explanation{}, err
		}
		return projections.ExplainCron(state, head.WakeAt), nil
	}
	state, err := LoadWorkflow(ctx, store, stream)
	if err != nil {
		return projections.Explanation{}, err
	}
	return ExplainWorkflow(ctx, store, state, head.WakeAt)
}

// ExplainWorkflow is Explain for a workflow that is folded already.
func ExplainWorkflow(ctx context.Context, store Store, state *workflow.State, wakeAt time.Time) (projections.Explanation, error) {
	var locks []*lock.State
	for _, name := range state.AwaitedLocks() {
		awaited, err := LoadLock(ctx, store, lock.ParseName(name))
		if err != nil {
			return projections.Explanation{}, fmt.Errorf("load lock %s: %w", name, err)
		}
		locks = append(locks, awaited)
	}
	return projections.ExplainWorkflow(state, store.Now(), wakeAt, locks...), nil
}
