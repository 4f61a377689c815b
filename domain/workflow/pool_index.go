package workflow

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// poolIndex has the steps that wait for a worker or are in one, by their pools.
type poolIndex struct {
	byID map[string]*poolSteps
	// inUse has the same pools, the oldest first.
	inUse ordered.Set[*poolSteps]
	// steps counts those of all pools.
	steps int
	// wasUsed says that a step has ever waited for a worker.
	wasUsed bool
}

// poolSteps are the steps of one pool, the oldest first.
type poolSteps struct {
	pool             events.Pool
	queued, assigned ordered.Set[*Pod]
}

func (pi *poolIndex) enqueue(p *Pod) {
	steps := pi.byID[p.Pool.ID]
	if steps == nil {
		if pi.byID == nil {
			pi.byID = map[string]*poolSteps{}
		}
		steps = &poolSteps{pool: p.Pool}
		pi.byID[p.Pool.ID] = steps
		pi.inUse.Add(steps)
	}
	steps.queued.Add(p)
	p.among, pi.wasUsed = steps, true
	pi.steps++
}

func (pi *poolIndex) assign(p *Pod) {
	p.among.queued.Remove(p)
	p.among.assigned.Add(p)
}

func (pi *poolIndex) remove(p *Pod) {
	steps := p.among
	if steps == nil {
		return
	}
	steps.queued.Remove(p)
	steps.assigned.Remove(p)
	p.among = nil
	pi.steps--
	if steps.queued.Len()+steps.assigned.Len() == 0 {
		delete(pi.byID, steps.pool.ID)
		pi.inUse.Remove(steps)
	}
}

// firstQueued gives a pool's steps that have waited longest.
func (pi *poolIndex) firstQueued(poolID string, limit int, takes func(*Pod) bool) (first []*Pod) {
	steps := pi.byID[poolID]
	if steps == nil {
		return nil
	}
	for p := range steps.queued.All() {
		if len(first) >= limit {
			break
		}
		if takes(p) {
			first = append(first, p)
		}
	}
	return first
}

func anyPod(*Pod) bool { return true }

// assignedTo gives the steps that a worker has.
func (pi *poolIndex) assignedTo(poolID, workerUID string) []*Pod {
	steps := pi.byID[poolID]
	if steps == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Collect(steps.assigned.All()), func(p *Pod) bool { return p.UID != workerUID })
}

func (ps *poolSteps) demand() pool.Demand {
	demand := pool.Demand{Pool: ps.pool, Queued: ps.queued.Len()}
	if demand.Queued > 0 {
		demand.Delay = ps.queued.First().node.Message
	}
	places := map[string]int{}
	for p := range ps.assigned.All() {
		at, known := places[p.UID]
		if !known {
			at, places[p.UID] = len(demand.Engaged), len(demand.Engaged)
			demand.Engaged = append(demand.Engaged, pool.Engagement{Worker: p.Worker, UID: p.UID, Since: p.createdAt})
		}
		demand.Engaged[at].Steps++
		if p.stop != nil && !p.stop.signalled {
			demand.Engaged[at].Stopping++
		}
	}
	return demand
}

func (p *Pod) isQueued() bool { return p != nil && p.among != nil && p.among.queued.Has(p) }

func (p *Pod) isAssignedTo(workerUID string) bool {
	return p != nil && p.among != nil && p.among.assigned.Has(p) && p.UID == workerUID
}

func (pt *podTracker) applyToPools(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.WorkerRequested:
		p := pt.run.Node(e.Node).Pod
		pt.cancelCreate(p)
		pt.pools.enqueue(p)
	case events.WorkerAssigned:
		p := pt.run.Node(e.Node).Pod
		p.createdAt, pt.anyCreated = at, true
		pt.waiting.Remove(p)
		pt.pools.assign(p)
	case events.WorkerDeclined:
		p := pt.run.Node(e.Node).Pod
		p.ran, p.waitingSince = false, time.Time{}
		pt.waiting.Remove(p)
		pt.pools.remove(p)
		pt.toCreate.Add(p)
		pt.schedule.touch(p.node)
	case events.PodCreated:
		pt.pools.remove(pt.run.Node(e.Node).Pod)
	}
}
