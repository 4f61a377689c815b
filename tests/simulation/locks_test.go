package simulation

import (
	"cmp"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// checkLocks sees after every commit that a workflow holds only what its locks have granted, within their limits, and
// that they have no claim that it has released.
func (w *world) checkLocks(changes []controller.Change) {
	for _, change := range changes {
		if change.Stream.Kind != events.KindLock {
			continue
		}
		name := lock.NameOf(change.Stream).String()
		if change.Expected == 0 {
			w.ledger.locks[name] = lock.New(change.Stream)
		}
		for _, record := range change.Records {
			w.checkLockEvent(w.ledger.locks[name], record.Event)
			w.ledger.locks[name].Apply(record)
		}
	}
	known := map[string]int{}
	for _, uid := range slices.Sorted(maps.Keys(w.ledger.workflows)) {
		state := w.ledger.workflows[uid]
		for _, claim := range state.LockRequests() {
			if state.Finished() || (claim.Node != nil && claim.Node.Finished()) {
				w.fail("leak: %s has ended, and still claims %v", claim.Holder, claim.Locks)
			}
			for _, name := range claim.Locks {
				l := cmp.Or(w.ledger.locks[name], &lock.State{})
				if claim.Held && !l.IsHeldBy(claim.Ticket) {
					w.fail("%s says that it holds %s, and the lock does not", claim.Holder, name)
				}
				if l.IsHeldBy(claim.Ticket) || l.Place(claim.Ticket) > 0 {
					known[name]++
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.ledger.locks)) {
		if l := w.ledger.locks[name]; len(l.Holders)+len(l.Queue) != known[name] {
			w.fail("%s has %d holders and %d waiters, of which the workflows know %d", name, len(l.Holders), len(l.Queue), known[name])
		}
	}
}

func (w *world) checkLockEvent(l *lock.State, event events.Event) {
	granted, isGrant := event.(events.ClaimGranted)
	if !isGrant {
		return
	}
	limit, _ := l.Limit()
	if place := l.Place(granted.Ticket); place == 0 || len(l.Holders)+place > limit {
		w.fail("%s, with a limit of %d and %d holders, was granted to place %d", l.Name(), limit, len(l.Holders), place)
	}
}

// checkHoldsLocks runs when a pod is about to be given to a node.
func (w *world) checkHoldsLocks(state *workflow.State, n *workflow.Node) {
	holds := func(node *workflow.Node) bool {
		return slices.ContainsFunc(state.LockRequests(), func(claim *workflow.LockRequest) bool { return claim.Held && claim.Node == node })
	}
	if state.Program.Spec.Synchronization != nil && !holds(nil) {
		w.fail("%s runs without its workflow's lock", n.Name)
	}
	for outer := n; outer != nil; outer = outer.Parent {
		routine, err := state.Program.Routine(outer.Origin, outer.Template)
		if err == nil && routine.Synchronization != nil && !outer.IsAttempt() && outer.Type != events.NodeTaskGroup && !holds(outer) {
			w.fail("%s runs without the lock of %s", n.Name, outer.Name)
		}
	}
}
