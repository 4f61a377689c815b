package controller

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/domain/workflow"
)

const (
	// lingerFor lets a workflow's end be told before its workers' pods are deleted.
	lingerFor = 5 * time.Second
	// A pool with a queue is tended at a tenth of that queue's age, within these bounds.
	shortestTendPause, longestTendPause = pollInterval, 5 * time.Second
	tendsPerAge                         = 10
	// mostFailedStarts in a row have a pool's steps get pods of their own, for declineFor.
	mostFailedStarts = 3
	declineFor       = 5 * time.Minute
)

// fleet is the pods of one pool, as its own replica knows them.
type fleet struct {
	// workers are by UID.
	workers map[string]*fleetWorker
	// checkedAt is when the cluster was last asked for them. surveyedIn is the epoch in which it was, for every slot.
	checkedAt  time.Time
	surveyedIn string

	dueAt                    time.Time
	isBeingTended, isStirred bool
	queuedSince, ownersEnd   time.Time

	stepTimes, startTimes pool.Average
	failedStarts          int
	// createError is the last create's, and the next comes after createAt.
	createError string
	createWait  time.Duration
	createAt    time.Time
	declined    decline
}

// decline sends steps to pods of their own for a while.
type decline struct {
	reason string
	until  time.Time
}

func (d decline) reasonAt(now time.Time) string {
	if now.Before(d.until) && d.until.Sub(now) <= declineFor {
		return d.reason
	}
	return ""
}

// fleetWorker is one pod of a fleet.
type fleetWorker struct {
	pod.WorkerState
	// knownAt is when this process first heard of it, and isOwn says that it has created it.
	knownAt time.Time
	isOwn   bool
	// isBuried says that it is over and has been deleted. It keeps its slot until the cluster no longer has it.
	isBuried, isGone bool
	hasCalled        bool
	// mayRemember is set on one that a survey has found.
	mayRemember bool
	// logReadAt is when its log was last searched for a complaint, and there has been one each time from cutOffSince.
	logReadAt, cutOffSince time.Time
}

func newFleet(now time.Time) fleet {
	return fleet{workers: map[string]*fleetWorker{}, checkedAt: now, dueAt: now}
}

func (f *fleet) isEmpty() bool { return len(f.workers) == 0 }

func (f *fleet) isDue(now time.Time) bool { return !f.isBeingTended && moment.Reached(f.dueAt, now) }

// isSpent reports whether nothing is left to do or to remember.
func (f *fleet) isSpent(now time.Time) bool { return f.isEmpty() && f.declined.reasonAt(now) == "" }

// startOver trusts no time from before.
func (f *fleet) startOver(now time.Time) {
	f.dueAt, f.checkedAt, f.createAt, f.queuedSince = now, time.Time{}, time.Time{}, time.Time{}
	for _, worker := range f.workers {
		worker.knownAt, worker.logReadAt, worker.cutOffSince = now, time.Time{}, time.Time{}
	}
}

func (f *fleet) noteQueue(now time.Time) {
	if f.queuedSince.IsZero() {
		f.queuedSince, f.dueAt = now, moment.Earliest(f.dueAt, now.Add(shortestTendPause))
	}
}

// noteOwnersEnd takes the zero time for a workflow that runs.
func (f *fleet) noteOwnersEnd(at time.Time) {
	f.ownersEnd = at
	if !at.IsZero() {
		f.dueAt = moment.Earliest(f.dueAt, at.Add(lingerFor))
	}
}

// notice takes news of a pod, which may be old. It reports whether the pool should be tended.
func (f *fleet) notice(seen pod.WorkerState, now time.Time) (matters bool) {
	worker := f.workers[seen.UID]
	if worker == nil {
		worker = &fleetWorker{knownAt: now}
		f.workers[seen.UID] = worker
	}
	if worker.Over && seen.Deleting != "" {
		worker.Deleting, worker.GoneBy = seen.Deleting, seen.GoneBy
	}
	if worker.Over || (worker.Deleting != "" && seen.Deleting == "") {
		return false
	}
	matters = seen.Over || seen.Deleting != worker.Deleting || seen.Waiting != worker.Waiting
	worker.WorkerState = seen
	return matters
}

// noteCall is for a worker's first.
func (f *fleet) noteCall(uid string, now time.Time) {
	f.failedStarts = 0
	if worker := f.workers[uid]; worker != nil && !worker.hasCalled {
		worker.hasCalled = true
		if worker.isOwn {
			f.startTimes.Add(now.Sub(worker.knownAt))
		}
	}
}

func (f *fleet) noteCreate(err error, now time.Time) {
	if err == nil {
		f.createError, f.createWait, f.createAt = "", 0, time.Time{}
		return
	}
	f.createWait = min(longestRetry, max(firstRetry, 2*f.createWait))
	f.createError, f.createAt = errorText(err), now.Add(f.createWait)
}

// sorted gives the workers in an order that is always the same.
func (f *fleet) sorted() (workers []*fleetWorker) {
	for _, worker := range f.workers {
		workers = append(workers, worker)
	}
	slices.SortFunc(workers, func(a, b *fleetWorker) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return workers
}

// plan sets when the pool is next tended, if nothing is heard.
func (f *fleet) plan(queued int, failed bool, now time.Time) {
	f.dueAt = now.Add(workflow.Beat)
	if queued == 0 {
		f.queuedSince = time.Time{}
	} else {
		f.queuedSince = cmp.Or(f.queuedSince, now)
		f.dueAt = now.Add(min(max(now.Sub(f.queuedSince)/tendsPerAge, shortestTendPause), longestTendPause))
	}
	if failed {
		f.dueAt = moment.Earliest(f.dueAt, now.Add(time.Second))
	}
	if retireAt := f.ownersEnd.Add(lingerFor); retireAt.After(now) {
		f.dueAt = moment.Earliest(f.dueAt, retireAt)
	}
}

// active gives the workers that will take further steps.
func (p *livePool) active() []*fleetWorker {
	return slices.DeleteFunc(p.fleet.sorted(), func(worker *fleetWorker) bool {
		return worker.Over || worker.Deleting != "" || p.callers.isLeaving(worker.UID)
	})
}

func (p *livePool) load(now time.Time) pool.Load {
	load := pool.Load{Queued: p.demands.queued, Steps: p.fleet.stepTimes, Starts: p.fleet.startTimes}
	load.QueuedFor = now.Sub(cmp.Or(p.fleet.queuedSince, now))
	var running time.Duration
	for _, worker := range p.active() {
		if engaged := p.demands.engagementOf(worker.UID, ""); engaged.Steps > 0 {
			load.Busy++
			running += now.Sub(engaged.Since)
		}
	}
	load.RunningFor = running / time.Duration(max(1, load.Busy))
	return load
}

// freeSlots gives the slots of the workers that the pool lacks.
func (p *livePool) freeSlots(now time.Time) (slots []int) {
	lacking := pool.Wanted(p.Pool, p.load(now)) - len(p.active())
	taken := map[string]bool{}
	for _, worker := range p.fleet.workers {
		taken[worker.Name] = true
	}
	for slot := 0; slot < pool.Slots(p.Pool) && len(slots) < lacking; slot++ {
		if !taken[pod.WorkerName(p.owner, p.ID, slot)] {
			slots = append(slots, slot)
		}
	}
	return slots
}

// delay says why the pool has no worker that could take a step, if there is a reason worth telling.
func (p *livePool) delay(now time.Time) (reason string) {
	if p.fleet.createError != "" {
		reason = "none can be created: " + p.fleet.createError
	}
	for _, worker := range p.active() {
		switch {
		case worker.Started || worker.hasCalled:
			return ""
		case worker.Waiting != "":
			reason = cmp.Or(reason, worker.Waiting)
		case now.Sub(worker.knownAt) >= workflow.SlowStart:
			reason = cmp.Or(reason, "pod "+worker.Name+" is slow to start; its Kubernetes events say why")
		}
	}
	return reason
}

// hasHeardAll reports whether every worker that may have run a step has said in this epoch what it has.
func (p *livePool) hasHeardAll(epoch string) bool {
	for uid, worker := range p.fleet.workers {
		if worker.mayRemember && !worker.Over && !p.callers.hasRecalled(uid, epoch) {
			return false
		}
	}
	return p.fleet.surveyedIn == epoch
}
