package controller

import (
	"context"
	"errors"
	"sync"

	"github.com/rs/zerolog"
)

// errands runs work of one sort in the notifications' queue, for one key at a time. It repeats nothing that fails: what
// is owed stays in the store, and the next poll asks again.
type errands[K comparable] struct {
	executor Executor
	log      zerolog.Logger
	do       func(context.Context, K) error

	mu sync.Mutex
	// askedAgain has the keys that are queued or under way, and says which must be done once more.
	askedAgain map[K]bool
	failing    map[K]bool
}

func newErrands[K comparable](executor Executor, log zerolog.Logger, do func(context.Context, K) error) *errands[K] {
	return &errands[K]{executor: executor, log: log, do: do, askedAgain: map[K]bool{}, failing: map[K]bool{}}
}

// ask sees that the work is done after this call. It does not block.
func (e *errands[K]) ask(namespace string, key K) {
	e.mu.Lock()
	_, isQueued := e.askedAgain[key]
	e.askedAgain[key] = isQueued
	e.mu.Unlock()
	if !isQueued {
		e.executor.Go(Place{Queue: QueueNotifications, Namespace: namespace}, func(ctx context.Context) { e.run(ctx, namespace, key) })
	}
}

// run logs a failure when it begins, not each time.
func (e *errands[K]) run(ctx context.Context, namespace string, key K) {
	e.mu.Lock()
	e.askedAgain[key] = false
	log := e.log
	if e.failing[key] {
		log = zerolog.Nop()
	}
	e.mu.Unlock()

	err := catchPanic(log, namespace, func() error { return e.do(WithoutPatience(ctx), key) })
	hasFailed := err != nil && !errors.Is(err, ErrConflict) && ctx.Err() == nil
	if hasFailed {
		log.Warn().Err(err).Str("namespace", namespace).Msg("notifications are held up, and will be tried again")
	}

	e.mu.Lock()
	again := e.askedAgain[key] && err == nil
	delete(e.askedAgain, key)
	delete(e.failing, key)
	if hasFailed {
		e.failing[key] = true
	}
	e.mu.Unlock()
	if again {
		e.ask(namespace, key)
	}
}
