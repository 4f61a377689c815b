package controller

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// grantRounds bounds how often one turn takes locks and goes on to ask for more.
const grantRounds = 4

// lockCache keeps locks folded. Its mutex is held from a lock's first use to the commit, so that this
// process's own workflows do not race. Another's are fenced by the lock's version.
type lockCache struct {
	mu     sync.Mutex
	states *simplelru.LRU[string, *lock.State]
}

// openLock needs the cache's mutex. The state stays out of the cache until keepLocks.
func (c *Controller) openLock(ctx context.Context, desk *lock.Desk, name lock.Name) (_ *lock.Open, err error) {
	state, cached := c.locks.states.Peek(name.String())
	if c.locks.states.Remove(name.String()); cached {
		err = CatchUp(ctx, c.Store, state.Stream.UID, state.Version, state.Apply)
	} else {
		state, err = LoadLock(ctx, c.Store, name)
	}
	if err != nil {
		return nil, err
	}
	return desk.Add(state), nil
}

func (c *Controller) keepLocks(desk *lock.Desk) {
	for _, open := range desk.All() {
		c.locks.states.Add(open.Name().String(), open.State)
	}
}

// readOperatorLimits notes the limits on running workflows, which need no call to read.
func (c *Controller) readOperatorLimits(desk *lock.Desk) {
	for _, open := range desk.All() {
		if name := open.Name(); name.Type == lock.Parallelism && !open.Idle() {
			open.Read(events.LimitRead{Limit: c.Policy.limitOn(name)})
		}
	}
}

// settleLocks queues, grants and releases what the workflow claims. Waiting claims are looked at only if due,
// which the nudge of a release makes them.
func (c *Controller) settleLocks(ctx context.Context, t *turn, due bool) error {
	state := t.state
	waits := due && state.Halted == "" && len(state.AwaitedLocks()) > 0
	for round := 0; state.HasUnsettledClaims() || (waits && round == 0); round++ {
		if t.desk == nil {
			c.locks.mu.Lock()
			t.now = c.Store.Now() // Otherwise a grant could be dated before the release that it has waited for.
			t.desk = &lock.Desk{Now: t.now, Usable: slices.Concat(c.Policy.SharedNamespaces, []string{state.Stream.Namespace, c.Policy.Namespace})}
		}
		for _, name := range state.LocksToSettle() {
			if t.desk.Lock(name) != nil {
				continue
			}
			if _, err := c.openLock(ctx, t.desk, lock.ParseName(name)); err != nil {
				return err
			}
		}
		fresh := state.SettleClaims(t.desk, round < grantRounds)
		if c.readOperatorLimits(t.desk); round == grantRounds {
			return nil
		}
		t.decide(workflow.GrantClaims{Desk: t.desk, Fresh: fresh})
	}
	return nil
}

func (c *Controller) putLocksAway(t *turn) {
	if t.desk == nil {
		return
	}
	if t.committed {
		c.keepLocks(t.desk)
	}
	c.locks.mu.Unlock()
}

// commitWithLocks adds to a commit what has changed at a desk, which may be nil.
func (c *Controller) commitWithLocks(ctx context.Context, desk *lock.Desk, changes ...Change) error {
	for _, open := range desk.All() {
		if len(open.Records) > 0 {
			changes = append(changes, lockChange(desk, open))
		}
	}
	err := c.commit(ctx, changes...)
	if errors.Is(err, ErrExists) {
		return ErrConflict // Another writer has just opened one of the streams.
	}
	return err
}

func lockChange(desk *lock.Desk, open *lock.Open) Change {
	change := Change{
		Stream: open.Stream, Expected: open.Version - len(open.Records), Records: open.Records,
		WakeAt: open.NextWake(desk.Now), Nudge: open.ToNudge(),
	}
	change.Listing = projections.OfLock(open.State, change.Expected)
	return change
}

// changeLock is a transaction on one lock alone.
func (c *Controller) changeLock(ctx context.Context, name lock.Name, change func(*lock.Desk, *lock.Open) error) error {
	c.locks.mu.Lock()
	defer c.locks.mu.Unlock()
	desk := &lock.Desk{Now: c.Store.Now()}
	open, err := c.openLock(ctx, desk, name)
	if err == nil {
		err = change(desk, open)
	}
	switch {
	case err != nil:
	case len(open.Records) > 0:
		err = c.commitWithLocks(ctx, desk)
	case open.Version > 0:
		err = c.commit(ctx, lockChange(desk, open))
	}
	if err == nil {
		c.keepLocks(desk)
	}
	return err
}

// moveLock reads a lock's limit anew, and drops the claims of workflows that ended without giving them up.
func (c *Controller) moveLock(ctx context.Context, name lock.Name) error {
	var reading events.LimitRead
	if name.Type == lock.ConfigMap {
		reading = c.readLimit(ctx, name)
	}
	return c.changeLock(ctx, name, func(desk *lock.Desk, open *lock.Open) error {
		var claimants []string
		for _, entry := range open.Front() {
			claimants = append(claimants, entry.Workflow)
		}
		heads, err := c.Store.Heads(ctx, claimants...)
		if err != nil {
			return err
		}
		running := map[string]bool{}
		for _, head := range heads {
			running[head.Stream.UID] = !head.Phase.Finished()
		}
		if open.Evict(func(workflow string) bool { return !running[workflow] }); name.Type == lock.ConfigMap && !open.Idle() {
			open.Read(reading)
		}
		c.readOperatorLimits(desk)
		open.Inspected(desk.Now)
		return nil
	})
}

func (c *Controller) readLimit(ctx context.Context, name lock.Name) events.LimitRead {
	// The rest of the look needs time too.
	ctx, cancel := context.WithTimeout(ctx, callTimeout/3)
	defer cancel()
	configMap, _ := name.ConfigMapKey()
	found, err := c.Cluster.ConfigMap(ctx, name.Namespace, configMap)
	if err != nil {
		_, permanent := errors.AsType[*Refusal](err)
		return events.LimitRead{Problem: errorText(err), Passing: !permanent}
	}
	return name.LimitIn(found)
}

// SetLimit stores a database semaphore's limit, or with nil removes it. A key that cannot be one is a *workflow.Refusal.
func (c *Controller) SetLimit(ctx context.Context, actor, namespace, key string, limit *int) error {
	name := lock.Name{Namespace: namespace, Type: lock.Database, Key: key}
	if err := name.Check(); err != nil {
		return &workflow.Refusal{Reason: err.Error()}
	} else if limit != nil && *limit < 0 {
		return &workflow.Refusal{Reason: "limit: must not be negative"}
	}
	return untilNoConflict(ctx, func() error {
		return c.changeLock(ctx, name, func(_ *lock.Desk, open *lock.Open) error {
			if limit == nil && open.Stored == nil {
				return ErrNotFound
			}
			open.EmitAs(actor, events.LimitSet{Limit: limit})
			return nil
		})
	})
}

// Limit gives a database semaphore's limit, or ErrNotFound.
func (c *Controller) Limit(ctx context.Context, namespace, key string) (int, error) {
	state, err := LoadLock(ctx, c.Store, lock.Name{Namespace: namespace, Type: lock.Database, Key: key})
	if err != nil {
		return 0, err
	} else if state.Stored == nil {
		return 0, ErrNotFound
	}
	return *state.Stored, nil
}
