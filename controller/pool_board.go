package controller

import (
	"cmp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// settlingTime is how long the workers have to call again after a restart, a take-over or a failover.
const settlingTime = 5 * time.Second

// livePool is all that this process knows of a pool. The board's mutex guards it.
type livePool struct {
	events.Pool
	owner   pod.Owner
	demands poolDemands
	callers poolCallers
	fleet   fleet
}

// poolBoard has the pools that this replica tends, or whose workers have called it. All of it can be lost at any time:
// the workflows and the cluster fill it again. No call is made under its mutex.
type poolBoard struct {
	clock clock
	lease *Lease
	cache *streamCache
	// tend queues a turn of the tender for a pool.
	tend func(*livePool)

	mu sync.Mutex
	// pools are by their owner's UID, and then their ID.
	pools map[string]map[string]*livePool
	// poolsOf has those in which a workflow has a posting.
	poolsOf map[string][]*livePool
	// serial counts the postings.
	serial int64
	// gone has the UIDs of workers that the cluster no longer has. One that was deleted by force still calls for a while.
	gone *simplelru.LRU[string, struct{}]

	// An epoch lasts for as long as this replica can have missed no assignment. era is the cache's.
	epoch     string
	epochs    int
	era       int64
	settledAt time.Time
}

func newPoolBoard(clock clock, lease *Lease, cache *streamCache) *poolBoard {
	b := &poolBoard{
		clock: clock, lease: lease, cache: cache, pools: map[string]map[string]*livePool{}, poolsOf: map[string][]*livePool{},
	}
	b.gone, _ = simplelru.NewLRU[string, struct{}](keptIdentities, nil) // It fails only for a size below 1.
	b.beginEpoch()
	return b
}

// isGoing reports whether a worker would lose a step that it is given, though it may not know that yet. It needs mu.
func (b *poolBoard) isGoing(p *livePool, workerUID string) bool {
	known := p.fleet.workers[workerUID]
	return b.gone.Contains(workerUID) || (known != nil && (known.Over || known.Deleting != ""))
}

// with lends the board to change.
func (b *poolBoard) with(change func(now time.Time)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if era := b.cache.era.Load(); era != b.era {
		b.era = era
		b.beginEpoch()
	}
	change(b.clock.Now())
}

// beginEpoch has every worker say again what it has run. It needs mu.
func (b *poolBoard) beginEpoch() {
	now := b.clock.Now()
	b.epochs++
	b.epoch, b.settledAt = strconv.FormatInt(now.UnixMicro(), 36)+"-"+strconv.Itoa(b.epochs), now.Add(settlingTime)
	for _, owned := range b.pools {
		for _, p := range owned {
			p.callers.wakeAll()
			p.fleet.startOver(now)
		}
	}
}

// awaitsResults reports whether a worker that has one of the steps has yet to call, in an epoch that has just begun.
func (b *poolBoard) awaitsResults(steps []pod.Ref) (awaits bool) {
	b.with(func(now time.Time) {
		awaits = now.Before(b.settledAt) && slices.ContainsFunc(steps, func(step pod.Ref) bool {
			hasHeard := func(p *livePool) bool { return p.callers.hasRecalled(step.UID, b.epoch) }
			return step.UID != "" && !slices.ContainsFunc(b.poolsOf[step.Owner.UID], hasHeard)
		})
	})
	return awaits
}

// open needs mu.
func (b *poolBoard) open(owner pod.Owner, shape events.Pool) *livePool {
	p := b.pools[owner.UID][shape.ID]
	if p == nil {
		if b.pools[owner.UID] == nil {
			b.pools[owner.UID] = map[string]*livePool{}
		}
		p = &livePool{Pool: shape, owner: owner, fleet: newFleet(b.clock.Now())}
		b.pools[owner.UID][shape.ID] = p
	}
	return p
}

func ownerOfPool(stream events.Stream, shape events.Pool) pod.Owner {
	if shape.NamespaceWide {
		return pod.NamespaceOwner(stream.Namespace, shape.ID)
	}
	return pod.Owner{Namespace: stream.Namespace, Name: stream.Name, UID: stream.UID}
}

// post takes a workflow's demands from a state that the store has. It needs the stream's turn, which keeps them in order.
func (b *poolBoard) post(state *workflow.State) {
	stream := state.Stream
	if !state.HasUsedWorkers() {
		return
	}
	demands, finishedAt := state.Demands(), state.FinishedAt
	b.with(func(time.Time) {
		b.replace(stream, demands)
		for _, p := range b.pools[stream.UID] {
			p.fleet.noteOwnersEnd(finishedAt)
		}
	})
}

// withdraw is for a workflow that has finished, or that the store does not have.
func (b *poolBoard) withdraw(stream events.Stream) {
	b.with(func(time.Time) { b.replace(stream, nil) })
}

// replace needs mu.
func (b *poolBoard) replace(stream events.Stream, demands []pool.Demand) {
	b.serial++
	earlier := slices.Clone(b.poolsOf[stream.UID])
	for _, demand := range demands {
		b.set(stream, demand)
	}
	for _, p := range earlier {
		if p.demands.byWorkflow[stream.UID].serial != b.serial {
			b.unset(p, stream)
		}
	}
}

// set passes over a pool that is another replica's business. It needs mu.
func (b *poolBoard) set(stream events.Stream, demand pool.Demand) {
	owner := ownerOfPool(stream, demand.Pool)
	if b.pools[owner.UID][demand.Pool.ID] == nil && !b.lease.isAssigned(owner.UID) {
		return
	}
	p := b.open(owner, demand.Pool)
	if p.demands.byWorkflow[stream.UID] == nil {
		b.poolsOf[stream.UID] = append(b.poolsOf[stream.UID], p)
	}
	queued := p.demands.queued
	p.callers.wake(p.demands.set(stream, demand, b.serial))
	unserved := p.callers.wakeIdle(p.demands.queued - queued)
	if unserved > 0 && len(p.active()) == 0 {
		b.stir(p)
	} else if p.demands.queued > 0 {
		p.fleet.noteQueue(b.clock.Now())
	}
}

// unset needs mu.
func (b *poolBoard) unset(p *livePool, stream events.Stream) {
	p.callers.wake(p.demands.set(stream, pool.Demand{}, b.serial))
	b.poolsOf[stream.UID] = slices.DeleteFunc(b.poolsOf[stream.UID], func(other *livePool) bool { return other == p })
	if len(b.poolsOf[stream.UID]) == 0 {
		delete(b.poolsOf, stream.UID)
	}
}

// takeStored takes what the store has of the demands on namespaces' pools, but for what has been posted since the
// serial at which it was asked. It needs mu.
func (b *poolBoard) takeStored(stored []Demands, askedAt int64) {
	b.serial++
	for _, of := range stored {
		for _, demand := range of.Demands {
			var posted *posting
			if p := b.pools[ownerOfPool(of.Stream, demand.Pool).UID][demand.Pool.ID]; p != nil {
				posted = p.demands.byWorkflow[of.Stream.UID]
			}
			if posted == nil || posted.serial <= askedAt {
				b.set(of.Stream, demand)
			}
		}
	}
	for _, p := range b.find(func(p *livePool) bool { return p.NamespaceWide }) {
		for _, posted := range p.demands.byWorkflow {
			if posted.serial <= askedAt {
				b.unset(p, posted.stream)
			}
		}
	}
}

// find gives pools in an order that is always the same. It needs mu.
func (b *poolBoard) find(is func(*livePool) bool) (found []*livePool) {
	for _, owned := range b.pools {
		for _, p := range owned {
			if is(p) {
				found = append(found, p)
			}
		}
	}
	slices.SortFunc(found, func(a, b *livePool) int {
		return cmp.Or(cmp.Compare(a.owner.UID, b.owner.UID), cmp.Compare(a.ID, b.ID))
	})
	return found
}

// stir has a pool tended now, or again once the turn that is under way has ended. It needs mu.
func (b *poolBoard) stir(p *livePool) {
	switch {
	case !b.lease.holds(p.owner.UID):
	case p.fleet.isBeingTended:
		p.fleet.isStirred = true
	default:
		p.fleet.isBeingTended = true
		b.tend(p)
	}
}

// beat stirs the pools whose time has come, and forgets those that are of no more concern.
func (b *poolBoard) beat() {
	b.with(func(now time.Time) {
		for _, p := range b.find(func(p *livePool) bool { return p.fleet.isDue(now) }) {
			p.callers.forgetSilent(now)
			isHome := b.lease.isAssigned(p.owner.UID)
			switch {
			case p.callers.isEmpty() && (!isHome || p.demands.isEmpty() && p.fleet.isSpent(now)):
				b.drop(p)
			case isHome:
				b.stir(p)
			default:
				// Only news, which may be lost, tells a replica of a workflow that is not its own.
				p.callers.wakeAll()
				p.fleet.dueAt = now.Add(guestPause)
			}
		}
	})
}

// drop needs mu.
func (b *poolBoard) drop(p *livePool) {
	for _, posted := range p.demands.byWorkflow {
		b.unset(p, posted.stream)
	}
	delete(b.pools[p.owner.UID], p.ID)
	if len(b.pools[p.owner.UID]) == 0 {
		delete(b.pools, p.owner.UID)
	}
}

// next is when beat next has work, or the zero time.
func (b *poolBoard) next() (next time.Time) {
	b.with(func(time.Time) {
		for _, owned := range b.pools {
			for _, p := range owned {
				if !p.fleet.isBeingTended {
					next = moment.Earliest(next, p.fleet.dueAt)
				}
			}
		}
	})
	return next
}
