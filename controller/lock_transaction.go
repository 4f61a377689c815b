package controller

import (
	"context"
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// lockTransaction is one commit's use of the locks. It costs nothing unless a lock is opened.
type lockTransaction struct {
	locks *Locks
	// opened is set once the transaction has the locks to itself.
	opened    *lock.Transaction
	committed bool
}

// begin must be followed by end.
func (l *Locks) begin() *lockTransaction { return &lockTransaction{locks: l} }

func (tx *lockTransaction) isOpen() bool { return tx.opened != nil }

// exclude waits for this process's other transactions.
func (tx *lockTransaction) exclude() {
	tx.locks.mu.Lock()
	tx.opened = &lock.Transaction{Now: tx.locks.store.Now(), Writable: tx.locks.store.Level()}
}

// end keeps the locks folded only if the store has what they say.
func (tx *lockTransaction) end() {
	if !tx.isOpen() {
		return
	}
	if tx.committed {
		for _, open := range tx.opened.All() {
			tx.locks.folded.Add(open.Name().String(), open.State)
		}
	}
	tx.locks.mu.Unlock()
}

// open comes after exclude. The state stays out of the cache until end.
func (tx *lockTransaction) open(ctx context.Context, name lock.Name) (_ *lock.Open, err error) {
	state, cached := tx.locks.folded.Peek(name.String())
	if cached {
		tx.locks.folded.Remove(name.String())
		err = CatchUp(ctx, tx.locks.store, state.Stream.UID, state.Version, state.Apply)
	} else {
		state, err = LoadLock(ctx, tx.locks.store, name)
	}
	if err != nil {
		return nil, fmt.Errorf("load lock %s: %w", name, err)
	}
	return tx.opened.Add(state), nil
}

// settle queues, grants and releases what a workflow requests. Waiting requests are tried only if it is due,
// which the nudge of a release makes it.
func (tx *lockTransaction) settle(ctx context.Context, decided *decisions, due bool) error {
	state, policy := decided.state, &tx.locks.policy
	waits := due && state.Halted == "" && len(state.AwaitedLocks()) > 0
	for round := 0; state.HasUnsettledLocks() || (waits && round == 0); round++ {
		if !tx.isOpen() {
			tx.exclude()
			tx.opened.Usable = slices.Concat(policy.SharedNamespaces, []string{state.Stream.Namespace, policy.Namespace})
			decided.now = tx.opened.Now // Otherwise a grant could be dated before the release that it has waited for.
		}
		for _, name := range state.LocksToSettle() {
			if tx.opened.Lock(name) != nil {
				continue
			}
			if _, err := tx.open(ctx, lock.ParseName(name)); err != nil {
				return err
			}
		}
		fresh := state.SettleLocks(tx.opened, round < grantRounds)
		tx.readOperatorLimits()
		if round == grantRounds {
			return nil
		}
		decided.add(workflow.GrantLocks{Locks: tx.opened, Fresh: fresh})
	}
	return nil
}

// readOperatorLimits notes the limits on running workflows, which need no call to read.
func (tx *lockTransaction) readOperatorLimits() {
	for _, open := range tx.opened.All() {
		if name := open.Name(); name.Type == lock.Parallelism && !open.Idle() {
			open.Read(events.LimitRead{Limit: tx.locks.policy.limitOn(name)})
		}
	}
}

// commit appends the changes together with those of the opened locks.
func (tx *lockTransaction) commit(ctx context.Context, changes ...Change) error {
	for _, open := range tx.opened.All() {
		if len(open.Records) > 0 {
			changes = append(changes, tx.changeOf(open))
		}
	}
	if err := tx.locks.committer.commitShared(ctx, changes...); err != nil {
		return err
	}
	tx.committed = true
	return nil
}

func (tx *lockTransaction) changeOf(open *lock.Open) Change {
	change := Change{
		Stream: open.Stream, Expected: open.Version - len(open.Records), Records: open.Records,
		WakeAt: open.NextWake(tx.opened.Now), Nudge: open.ToNudge(),
	}
	change.Listing = projections.OfLock(open.State, change.Expected)
	return change
}
