package simulation

import (
	"errors"
	"maps"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// databaseFaults are what has befallen the store itself.
type databaseFaults struct {
	readOnlyUntil time.Time
	// These excuse what docs/failures.md says that each may cost. rewound has the streams that have lost commits.
	failedOver, clockJumped bool
	rewound                 map[string]bool
	// lostPods has, by podKey, those that only lost commits had decided on.
	lostPods       map[string]bool
	jumpedBackFrom time.Time
}

var errReadOnly = errors.Join(errInjected, controller.ErrReadOnly)

// happen plans something that is no user's request.
func (w *world) happen(after time.Duration, do func()) {
	w.plan(after, func(*controller.Controller) (projections.Listing, error) {
		w.users[0].at = time.Time{} // So it stays first, to be taken off, whatever it plans.
		do()
		return projections.Listing{}, nil
	})
}

// planDatabaseFaults leaves the first seconds alone, in which the templates and limits that all workflows need are stored.
func (w *world) planDatabaseFaults() {
	if w.calm {
		return
	}
	at := 3*time.Second + w.upTo(40*time.Second)
	switch w.random.IntN(12) {
	case 0, 1:
		w.happen(at, w.lagStandby)
	case 2:
		w.happen(at, func() {
			w.database.readOnlyUntil = w.now.Add(w.upTo(20 * time.Second))
			w.counts["(read-only servers)"]++
		})
	case 3:
		jump := 10*time.Minute + w.upTo(20*time.Minute)
		w.happen(at, func() {
			w.moveClock(jump)
			w.happen(w.upTo(20*time.Second), func() {
				w.database.jumpedBackFrom = w.now
				w.moveClock(-jump)
				w.counts["(clock jumps)"]++
			})
		})
	}
}

func (w *world) lagStandby() {
	standby := w.store.Standby()
	w.happen(w.upTo(pick(w, time.Second, 15*time.Second)), func() { w.failOver(standby) })
}

// failOver tells no replica. Each goes on from what it holds until it polls.
func (w *world) failOver(standby storetest.Standby) {
	before := w.store.All()
	w.store.Promote(standby)
	clear(w.leases)
	for _, p := range w.processes {
		p.mustPoll = true
	}
	w.database.failedOver, w.database.rewound = true, map[string]bool{}
	for _, head := range before {
		if uid := head.Stream.UID; len(w.history(uid)) < head.Version {
			w.database.rewound[uid], w.ledger.disturbed[uid] = true, true
		}
	}
	if len(w.database.rewound) > 0 {
		w.counts["(lossy failovers)"]++
		w.excuseLostAnswers()
		w.database.lostPods = w.decidedPods()
		for key := range w.ledger.keys {
			w.database.lostPods[key] = true // The lost commits may also have replaced a pod that they had made.
		}
		w.refoldLedger()
		for key := range w.decidedPods() {
			delete(w.database.lostPods, key)
		}
	}
	w.happen(2*time.Second+w.upTo(5*time.Second), w.removeOrphans)
}

// decidedPods gives, by podKey, those of the nodes that are no longer held.
func (w *world) decidedPods() map[string]bool {
	keys := map[string]bool{}
	for _, state := range w.ledger.workflows {
		for _, n := range state.Nodes {
			if n.Pod != nil {
				keys[podKey(pod.Ref{Owner: state.Owner(), Name: n.Pod.Name})] = true
			}
		}
	}
	return keys
}

func (w *world) refoldLedger() {
	clear(w.ledger.workflows)
	clear(w.ledger.locks)
	kept := map[string]bool{}
	for _, head := range w.store.All() {
		stream, history := head.Stream, w.history(head.Stream.UID)
		switch stream.Kind {
		case events.KindWorkflow:
			w.ledger.workflows[stream.UID] = projections.Fold(workflow.New(stream), history)
		case events.KindLock:
			w.ledger.locks[lock.NameOf(stream).String()] = projections.Fold(lock.New(stream), history)
		}
		for _, record := range history {
			if created, is := record.Event.(events.PodCreated); is {
				kept[stream.UID+"/"+created.Pod] = true
			}
		}
	}
	maps.DeleteFunc(w.ledger.recorded, func(key string, _ time.Time) bool { return !kept[key] })
}

// removeOrphans does what the runbook asks of an operator: Wakeline leaves the objects of an unknown workflow alone.
func (w *world) removeOrphans() {
	if !w.database.failedOver {
		return
	}
	isOrphan := func(ref pod.Ref) bool { return w.ledger.workflows[ref.Owner.UID] == nil }
	c := w.cluster
	for _, each := range slices.Clone(c.pods) {
		if pool, _ := pod.PoolOf(each.Pod); isOrphan(pod.RefOf(each.Pod)) && !pool.NamespaceWide {
			c.delete(each, true)
		}
	}
	c.budgets = slices.DeleteFunc(c.budgets, func(b *policyv1.PodDisruptionBudget) bool { return isOrphan(pod.RefOf(b)) })
	c.objects = slices.DeleteFunc(c.objects, func(object pod.ObjectRef) bool { return isOrphan(object.Ref) })
}

// sweepAfterLoss stands in for the sweep's timer, on which a pod that only lost commits knew of may depend for its end.
func (w *world) sweepAfterLoss(p *simulatedPod) {
	if !w.database.rewound[pod.RefOf(p.Pod).Owner.UID] {
		return
	}
	w.removeOrphans()
	if server := w.anyProcess(); server != nil {
		_ = server.controller.Sweep(ctx) // The pod is still there the next time.
	}
}

// refusesWrites is for a call that would write.
func (p *process) refusesWrites() bool {
	refuses := p.now.Before(p.database.readOnlyUntil)
	p.mustPoll = p.mustPoll || refuses
	return refuses
}

// moveClock is a jump that every replica follows, which is the worst case. What the world itself will do is not put
// off or brought forward by it.
func (w *world) moveClock(by time.Duration) {
	move := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(by)
			}
		}
	}
	move(&w.now)
	for i := range w.users {
		move(&w.users[i].at)
	}
	for _, p := range w.cluster.pods {
		move(&p.nextAt, &p.disturbAt)
		p.worker.moveClock(move)
	}
	for _, p := range w.processes {
		move(&p.restartAt, &p.polledAt)
		p.mustPoll = true
	}
	for uid := range w.ledger.workflows {
		w.ledger.disturbed[uid] = true // Its deadlines may have passed.
	}
	w.database.clockJumped = true
}

// checkHolders counts by the workflows' own histories, whatever the locks' say.
func (w *world) checkHolders() {
	holders := map[string]int{}
	for _, uid := range slices.Sorted(maps.Keys(w.ledger.workflows)) {
		for _, claim := range w.ledger.workflows[uid].LockRequests() {
			if !claim.Held {
				continue
			}
			for _, name := range claim.Locks {
				holders[name]++
				kind := lock.ParseName(name).Type
				if kind != lock.Parallelism && (holders[name] > semaphoreLimit || kind == lock.Mutex && holders[name] > 1) {
					w.fail("%s has %d holders", name, holders[name])
				}
			}
		}
	}
}

// checkRecovery runs once the faults have stopped. It allows for a replica's restart, and for a lease to end.
func (w *world) checkRecovery() {
	w.removeOrphans()
	if !w.database.clockJumped {
		return
	}
	w.happen(2*time.Minute, func() {
		stranded, _ := w.store.Stranded(ctx, events.AllShards)
		for _, stream := range stranded {
			w.fail("never stuck: %s still has the wake time that the clock's jump gave it", stream.Name)
		}
	})
	w.stepWhile("recovering", func() bool { return len(w.users) > 0 })
}
