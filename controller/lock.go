package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Locks keeps the mutexes, the semaphores and the limits on running workflows.
type Locks struct {
	store     Store
	cluster   Cluster
	committer *committer
	lease     *Lease
	reminders *reminders
	policy    Policy

	// turns keeps this process's own workflows from racing for a lock. Another's are fenced by the lock's version.
	turns  lockTurns
	folded *lockCache
}

func newLocks(
	store Store, cluster Cluster, committer *committer, reminders *reminders, budget *memory.Budget, policy Policy,
) *Locks {
	return &Locks{
		store: store, cluster: cluster, committer: committer, lease: committer.lease, reminders: reminders, policy: policy,
		turns: lockTurns{inUse: map[string]bool{}}, folded: newLockCache(budget.Bytes / lockCacheShare),
	}
}

// commit appends a workflow's changes together with its business with locks, which may be nil. It gives ErrConflict
// only if the workflow's own state is stale. What the locks answer is left in the workflow's mailbox.
func (l *Locks) commit(ctx context.Context, namespace string, business *lock.Business, changes ...Change) error {
	if business == nil {
		return l.committer.commitShared(ctx, changes...)
	}
	business.Usable = slices.Concat(l.policy.SharedNamespaces, []string{namespace, l.policy.Namespace})
	for {
		err := l.do(ctx, &lockJob{names: business.Locks(), business: business, changes: changes})
		if !errors.Is(err, errMoreLocks) {
			return err
		}
	}
}

func (l *Locks) do(ctx context.Context, job *lockJob) error {
	return l.turns.take(ctx, job, func(group []*lockJob) { l.serve(ctx, group) })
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
	store := func(_ context.Context, open *lock.Open) error {
		if err := check(open.Stored != nil); err != nil {
			return err
		}
		open.EmitAs(actor, events.LimitSet{Limit: limit})
		return nil
	}
	return untilNoConflict(ctx, func() error { return l.do(ctx, &lockJob{names: []string{name.String()}, edit: store}) })
}

// reconcile reads a lock's limit anew, which writes nothing unless that has changed. If the lock is due, it also drops
// the requests of workflows that ended without giving them up.
func (l *Locks) reconcile(ctx context.Context, name lock.Name, mail mailbox) error {
	var reading events.LimitRead
	if name.Type == lock.ConfigMap {
		reading = l.readLimit(ctx, name)
	}
	inspect := func(ctx context.Context, open *lock.Open) error {
		if mail.due {
			if err := l.evict(ctx, open, mail.nudgedBy); err != nil {
				return fmt.Errorf("check its holders and waiters: %w", err)
			}
		}
		if name.Type == lock.ConfigMap && !open.Idle() {
			open.Read(reading)
		}
		return nil
	}
	return l.do(ctx, &lockJob{names: []string{name.String()}, edit: inspect, mustCommit: mail.due, nudges: mail.nudges})
}

// evict looks at the workflows that others wait for, and at those that have nudged the lock, as an abandoned one does.
func (l *Locks) evict(ctx context.Context, open *lock.Open, nudgedBy []string) error {
	over := map[string]bool{}
	for _, uid := range nudgedBy {
		over[uid] = true
	}
	for _, entry := range open.Front() {
		over[entry.Workflow] = true
	}
	heads, err := l.store.Heads(ctx, slices.Sorted(maps.Keys(over))...)
	if err != nil {
		return err
	}
	for _, head := range heads {
		if !head.Phase.Finished() {
			delete(over, head.Stream.UID)
		}
	}
	open.Evict(over)
	return nil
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
