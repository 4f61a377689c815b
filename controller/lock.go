package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// grantRounds bounds how often one turn takes locks and goes on to ask for more.
const grantRounds = 4

// Locks keeps the mutexes, the semaphores and the limits on running workflows.
type Locks struct {
	store     Store
	cluster   Cluster
	committer *committer
	policy    Policy

	// mu is held from a lock's first use to the commit, so that this process's own workflows do not race.
	// Another's are fenced by the lock's version.
	mu     sync.Mutex
	folded *simplelru.LRU[string, *lock.State]
}

func newLocks(store Store, cluster Cluster, committer *committer, policy Policy) *Locks {
	folded, _ := simplelru.NewLRU[string, *lock.State](cachedStreams, nil) // It fails only for a size below 1.
	return &Locks{store: store, cluster: cluster, committer: committer, policy: policy, folded: folded}
}

// Limit gives a database semaphore's limit, or ErrNotFound.
func (l *Locks) Limit(ctx context.Context, namespace, key string) (int, error) {
	state, err := LoadLock(ctx, l.store, lock.Name{Namespace: namespace, Type: lock.Database, Key: key})
	if err != nil {
		return 0, err
	}
	if state.Stored == nil {
		return 0, ErrNotFound
	}
	return *state.Stored, nil
}

// SetLimit stores a database semaphore's limit, or with nil removes it. A key that cannot be one is a
// *workflow.Refusal.
func (l *Locks) SetLimit(ctx context.Context, actor, namespace, key string, limit *int) error {
	return l.storeLimit(ctx, actor, namespace, key, limit, func(exists bool) error {
		if limit == nil && !exists {
			return ErrNotFound
		}
		return nil
	})
}

// CreateLimit is SetLimit, but gives ErrExists if the semaphore has one.
func (l *Locks) CreateLimit(ctx context.Context, actor, namespace, key string, limit int) error {
	return l.storeLimit(ctx, actor, namespace, key, &limit, func(exists bool) error {
		if exists {
			return ErrExists
		}
		return nil
	})
}

// UpdateLimit is SetLimit, but gives ErrNotFound if the semaphore has none.
func (l *Locks) UpdateLimit(ctx context.Context, actor, namespace, key string, limit int) error {
	return l.storeLimit(ctx, actor, namespace, key, &limit, func(exists bool) error {
		if !exists {
			return ErrNotFound
		}
		return nil
	})
}

// storeLimit checks and stores in one commit.
func (l *Locks) storeLimit(
	ctx context.Context, actor, namespace, key string, limit *int, check func(exists bool) error,
) error {
	name := lock.Name{Namespace: namespace, Type: lock.Database, Key: key}
	if err := name.Check(); err != nil {
		return &workflow.Refusal{Reason: err.Error()}
	}
	if limit != nil && *limit < 0 {
		return &workflow.Refusal{Reason: "limit: must not be negative"}
	}
	return untilNoConflict(ctx, func() error {
		return l.change(ctx, name, func(_ *lockTransaction, open *lock.Open) error {
			if err := check(open.Stored != nil); err != nil {
				return err
			}
			open.EmitAs(actor, events.LimitSet{Limit: limit})
			return nil
		})
	})
}

// change is a transaction on one lock alone.
func (l *Locks) change(ctx context.Context, name lock.Name, edit func(*lockTransaction, *lock.Open) error) error {
	tx := l.begin()
	defer tx.end()
	tx.exclude()
	open, err := tx.open(ctx, name)
	if err != nil {
		return err
	}
	if err := edit(tx, open); err != nil {
		return err
	}
	switch {
	case len(open.Records) > 0:
		return tx.commit(ctx)
	case open.Version > 0:
		return tx.commit(ctx, tx.changeOf(open)) // It only sets the wake time.
	}
	return nil
}

// reconcile reads a lock's limit anew, and drops the requests of workflows that ended without giving them up.
func (l *Locks) reconcile(ctx context.Context, name lock.Name) error {
	var reading events.LimitRead
	if name.Type == lock.ConfigMap {
		reading = l.readLimit(ctx, name)
	}
	return l.change(ctx, name, func(tx *lockTransaction, open *lock.Open) error {
		var requesters []string
		for _, entry := range open.Front() {
			requesters = append(requesters, entry.Workflow)
		}
		heads, err := l.store.Heads(ctx, requesters...)
		if err != nil {
			return fmt.Errorf("check its holders and waiters: %w", err)
		}
		running := map[string]bool{}
		for _, head := range heads {
			running[head.Stream.UID] = !head.Phase.Finished()
		}
		open.Evict(func(workflow string) bool { return !running[workflow] })
		if name.Type == lock.ConfigMap && !open.Idle() {
			open.Read(reading)
		}
		tx.readOperatorLimits()
		open.Inspected(tx.opened.Now)
		return nil
	})
}

func (l *Locks) readLimit(ctx context.Context, name lock.Name) events.LimitRead {
	// The rest of the reconcile needs time too.
	ctx, cancel := context.WithTimeout(ctx, callTimeout/3)
	defer cancel()
	configMap, _ := name.ConfigMapKey()
	found, err := l.cluster.ConfigMap(ctx, name.Namespace, configMap)
	if err != nil {
		_, permanent := errors.AsType[*Refusal](err)
		return events.LimitRead{Problem: errorText(err), Passing: !permanent}
	}
	return name.LimitIn(found)
}
