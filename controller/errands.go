package controller

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rs/zerolog"
)

// errands runs work of one sort in the notifications' queue, for one key at a time. What fails waits for the next poll.
type errands[K comparable] struct {
	executor Executor
	log      zerolog.Logger
	do       func(context.Context, K) error

	mu sync.Mutex
	// askedAgain has the keys that are queued or under way, and says which must be done once more.
	askedAgain map[K]bool
	// failing has those whose last run failed, in the order of their failures.
	failing []errand[K]
}

type errand[K comparable] struct {
	namespace string
	key       K
}

func newErrands[K comparable](executor Executor, log zerolog.Logger, do func(context.Context, K) error) *errands[K] {
	return &errands[K]{executor: executor, log: log, do: do, askedAgain: map[K]bool{}}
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

// repeatFailed is for work that the store may not show as due, since its wake time is of a clock that has gone back.
func (e *errands[K]) repeatFailed() {
	e.mu.Lock()
	failing := slices.Clone(e.failing)
	e.mu.Unlock()
	for _, failed := range failing {
		e.ask(failed.namespace, failed.key)
	}
}

// run logs a failure when it begins, not each time.
func (e *errands[K]) run(ctx context.Context, namespace string, key K) {
	e.mu.Lock()
	e.askedAgain[key] = false
	log := e.log
	if slices.Contains(e.failing, errand[K]{namespace, key}) {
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
	e.failing = slices.DeleteFunc(e.failing, func(failed errand[K]) bool { return failed.key == key })
	if hasFailed {
		e.failing = append(e.failing, errand[K]{namespace, key})
	}
	e.mu.Unlock()
	if again {
		e.ask(namespace, key)
	}
}
