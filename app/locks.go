package app

import (
	"context"
	"errors"
	"math"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

// Locks keeps the limits of database semaphores, and clears caches.
type Locks struct {
	guard  guard
	engine *controller.Controller
}

// LimitRequest names a semaphore. InDatabase is false for one that is in a ConfigMap, which is refused.
type LimitRequest struct {
	Namespace, Key string
	InDatabase     bool
	Limit          int
}

func (l *Locks) authorize(ctx context.Context, caller *Caller, verb string, request LimitRequest) error {
	if err := l.guard.require(ctx, caller, May(verb, events.KindLock), Ref{Namespace: request.Namespace}); err != nil {
		return err
	}
	if !request.InDatabase {
		return Invalid("type: only DATABASE is served. For a ConfigMap's limit, read or edit the ConfigMap itself, " +
			"as with kubectl: Wakeline does not lend its rights")
	}
	if request.Limit < 0 || request.Limit > math.MaxInt32 {
		return Invalid("limit: must be from 0 to %d", math.MaxInt32)
	}
	name := lock.Name{Namespace: request.Namespace, Type: lock.Database, Key: request.Key}
	if err := name.Check(); err != nil {
		return Invalid("key: %v", err)
	}
	return nil
}

func aboutLimit(key string, err error) error {
	switch {
	case errors.Is(err, ErrNotFound):
		return notFound("database limit %q not found", key)
	case errors.Is(err, ErrExists):
		return Errorf(CodeExists, "database limit %q already exists", key)
	}
	return err
}

// Limit gives a stored limit.
func (l *Locks) Limit(ctx context.Context, caller *Caller, request LimitRequest) (int, error) {
	if err := l.authorize(ctx, caller, "get", request); err != nil {
		return 0, err
	}
	limit, err := l.engine.Locks.Limit(ctx, request.Namespace, request.Key)
	return limit, aboutLimit(request.Key, err)
}

// CreateLimit stores a limit where there is none. Of several at once, one succeeds.
func (l *Locks) CreateLimit(ctx context.Context, caller *Caller, request LimitRequest) error {
	return l.write(ctx, caller, "create", request, func(ctx context.Context) error {
		return l.engine.Locks.CreateLimit(ctx, caller.Name, request.Namespace, request.Key, request.Limit)
	})
}

// UpdateLimit changes a stored limit.
func (l *Locks) UpdateLimit(ctx context.Context, caller *Caller, request LimitRequest) error {
	return l.write(ctx, caller, "update", request, func(ctx context.Context) error {
		return l.engine.Locks.UpdateLimit(ctx, caller.Name, request.Namespace, request.Key, request.Limit)
	})
}

// DeleteLimit removes a stored limit.
func (l *Locks) DeleteLimit(ctx context.Context, caller *Caller, request LimitRequest) error {
	return l.write(ctx, caller, "delete", request, func(ctx context.Context) error {
		return l.engine.Locks.SetLimit(ctx, caller.Name, request.Namespace, request.Key, nil)
	})
}

func (l *Locks) write(
	ctx context.Context, caller *Caller, verb string, request LimitRequest, commit func(context.Context) error,
) error {
	if err := l.authorize(ctx, caller, verb, request); err != nil {
		return err
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	return aboutLimit(request.Key, commit(ctx))
}

// ClearCache voids every entry of a cache of memoized steps.
func (l *Locks) ClearCache(ctx context.Context, caller *Caller, cache Ref) error {
	if err := l.guard.require(ctx, caller, May("delete", events.KindCacheEntry), cache); err != nil {
		return err
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	return l.engine.Caches.Clear(ctx, caller.Name, cache.Namespace, cache.Name)
}
