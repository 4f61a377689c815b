package app

import (
	"cmp"
	"context"
	"time"
)

// recheckEvery is how long a stream can outlast the right to it, beyond access.RememberFor.
const recheckEvery = 15 * time.Second

// Sink takes the answers of a use case that has many. It must be safe for concurrent use.
type Sink[T any] interface {
	// Open says that the caller has been let in. An error before it is an ordinary one.
	Open() error
	// Send may hold messages back until Flush. It does not keep the slice.
	Send(messages ...T) error
	Flush() error
}

// streams ends those whose callers lose their rights, and all when the service begins to shut down.
type streams struct {
	guard    guard
	draining context.Context
}

func (s streams) untilDraining(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(s.draining, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (s streams) run(ctx context.Context, caller *Caller, produce func(context.Context) error) error {
	ctx, cancel := s.untilDraining(ctx)
	defer cancel()
	denied := make(chan error, 1)
	go func() {
		denied <- s.awaitDenial(ctx, caller)
		cancel()
	}()
	err := produce(ctx)
	if s.draining.Err() != nil {
		err = Errorf(CodeUnavailable, "the service is shutting down")
	}
	cancel()
	denial := <-denied
	return cmp.Or(denial, err)
}

// awaitDenial gives nil once ctx has ended.
func (s streams) awaitDenial(ctx context.Context, caller *Caller) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(recheckEvery):
		}
		if err := s.guard.recheck(ctx, caller); err != nil {
			return err
		}
	}
}
