package controller

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// turns lets one piece of work at a time have a stream's folded state.
type turns struct {
	store Store
	lease *Lease
	cache *streamCache
	room  room
	// suspects sees each turn, and says which streams must not be folded whole.
	suspects *Suspects
	log      zerolog.Logger
	// resumed is Config.Resumed.
	resumed func(events.Stream, []events.Record)
	// halt records a panic in the stream's history.
	halt func(ctx context.Context, s *stream, reason string) error
}

// take runs work alone on the stream. A panic halts this stream and no other.
func (t *turns) take(ctx context.Context, s *stream, work func() error) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.enter(t.cache.era.Load())
	t.suspects.begin(s.uid)
	defer t.suspects.end(s.uid)
	defer t.room.keep(s)
	err := t.attempt(s, work)
	if crash, crashed := errors.AsType[*panicError](err); crashed {
		haltErr := t.attempt(s, func() error { return t.halt(ctx, s, crash.Error()) })
		if haltErr != nil {
			t.log.Error().Err(haltErr).Str("uid", s.uid).Msg("cannot record that the stream is halted")
		}
	}
	return err
}

// attempt throws away a state that failed work may have left ahead of the store.
func (t *turns) attempt(s *stream, work func() error) error {
	err := catchPanic(t.log, s.uid, work)
	if err != nil {
		s.forget()
	}
	return err
}

// takeNew is take for a stream that work opens, and so has nothing to load.
func (t *turns) takeNew(ctx context.Context, identity events.Stream, work func(*stream) error) error {
	s := t.cache.acquire(identity)
	defer t.cache.release(s)
	return t.take(ctx, s, func() error {
		s.known = identity
		return work(s)
	})
}

// command takes a turn for a user, again if another writer gets in first.
func (t *turns) command(ctx context.Context, identity events.Stream, work func(*stream) error) error {
	s := t.cache.acquire(identity)
	defer t.cache.release(s)
	turn := func(ctx context.Context) error {
		return t.take(ctx, s, func() error {
			if err := t.load(ctx, s, identity); err != nil {
				return err
			}
			if s.workflow != nil && !t.lease.isAssigned(s.uid) {
				if err := t.catchUp(ctx, s); err != nil {
					return err
				}
			}
			return work(s)
		})
	}
	for {
		err := untilNoConflict(ctx, func() error { return t.suspects.try(ctx, s.uid, turn) })
		if !isWaitingItsTurn(err) {
			return err
		}
		select {
		case <-time.After(askAgainAfter):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ErrShortOfMemory, err)
		}
	}
}

// askAgainAfter is how often a command looks whether its stream has been given its memory or its trial.
const askAgainAfter = 20 * time.Millisecond

func isWaitingItsTurn(err error) bool {
	return errors.Is(err, errNoRoom) || errors.Is(err, errOtherTrial)
}

// load folds the history, unless the stream has its state already.
func (t *turns) load(ctx context.Context, s *stream, identity events.Stream) (err error) {
	s.known = identity
	switch {
	case identity.Kind == events.KindCron && s.cron == nil:
		s.cron, err = LoadCron(ctx, t.store, identity)
	case identity.Kind == events.KindWorkflow && s.workflow == nil:
		s.workflow, err = t.fold(ctx, s)
		if err != nil || t.resumed == nil {
			return err
		}
		if gauges := s.workflow.RealtimeGauges(); len(gauges) > 0 {
			t.resumed(identity, gauges)
		}
	}
	return err
}

func (t *turns) fold(ctx context.Context, s *stream) (*workflow.State, error) {
	if verdict := t.suspects.verdictOn(s.uid); verdict.outline {
		return LoadOutline(ctx, t.store, s.known, verdict.reason)
	}
	return t.room.load(ctx, s)
}

// catchUp reads what other replicas have appended to a cached workflow, which costs less than losing to them.
func (t *turns) catchUp(ctx context.Context, s *stream) error {
	s.wakeAt = time.Time{}
	return Follow(ctx, t.store, s.uid, &s.workflow.Tip, s.workflow.Apply)
}

type panicError struct{ cause any }

func (e *panicError) Error() string { return fmt.Sprintf("internal error: %v", e.cause) }

// catchPanic logs a panic of work on a stream, and gives it as a *panicError.
func catchPanic(log zerolog.Logger, uid string, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &panicError{cause}
			log.Error().Err(err).Str("uid", uid).Bytes("stack", debug.Stack()).Msg("panic")
		}
	}()
	return work()
}
