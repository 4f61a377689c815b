package controller

import (
	"context"
	"slices"
	"sync"
	"time"
)

// workersPerLane is sized for waiting, not for computing: looks wait for a shared commit, and the rest
// for the cluster. More creates at once finish no sooner, and their bursts make an API server drop its watchers.
var workersPerLane = [laneCount]int{
	LaneLooks: 64, LanePods: 16, LaneCleanUp: 16, LaneLookups: 8, LaneLogs: 16, LaneFollowedLogs: mostWithDoomed,
	LaneImages: 64,
}

// workersPerNamespace limits a lane whose jobs wait for servers that a tenant chooses.
var workersPerNamespace = [laneCount]int{LaneImages: 8}

// turnsPerFreshJob keeps new work from starving behind a large workflow of its namespace.
const turnsPerFreshJob = 4

// Workers is the Executor of a real service: a fixed number of goroutines for each lane. Namespaces take
// turns, and within one, work that is under way goes before new work. A queue holds at most one look, and
// one window of each kind of task, for each stream.
type Workers struct {
	lanes [laneCount]lane
}

type lane struct {
	mu      sync.Mutex
	arrived *sync.Cond
	// turns has the namespaces that have jobs, the next to be served first.
	turns       []*namespaceJobs
	byNamespace map[string]*namespaceJobs
	waiting     int
	// share, unless 0, is the most workers that one namespace may hold, and held is what each does.
	share int
	held  map[string]int
}

type namespaceJobs struct {
	name            string
	underWay, fresh []job
	served          int
}

type job struct {
	do       func(context.Context)
	queuedAt time.Time
}

// NewWorkers makes workers that take jobs at once and do them from Run on.
func NewWorkers() *Workers {
	w := &Workers{}
	for i := range w.lanes {
		w.lanes[i].arrived, w.lanes[i].byNamespace = sync.NewCond(&w.lanes[i].mu), map[string]*namespaceJobs{}
		w.lanes[i].share, w.lanes[i].held = workersPerNamespace[i], map[string]int{}
	}
	return w
}

// Go queues a job.
func (w *Workers) Go(place Place, do func(context.Context)) {
	l := &w.lanes[place.Lane]
	l.mu.Lock()
	jobs := l.byNamespace[place.Namespace]
	if jobs == nil {
		jobs = &namespaceJobs{name: place.Namespace}
		l.byNamespace[jobs.name], l.turns = jobs, append(l.turns, jobs)
	}
	if l.waiting++; place.Fresh {
		jobs.fresh = append(jobs.fresh, job{do, time.Now()})
	} else {
		jobs.underWay = append(jobs.underWay, job{do, time.Now()})
	}
	l.mu.Unlock()
	l.arrived.Signal()
}

// Waiting counts a namespace's jobs that no worker has taken yet.
func (w *Workers) Waiting(which Lane, namespace string) int {
	l := &w.lanes[which]
	l.mu.Lock()
	defer l.mu.Unlock()
	if jobs := l.byNamespace[namespace]; jobs != nil {
		return len(jobs.underWay) + len(jobs.fresh)
	}
	return 0
}

// Backlog counts all the jobs that wait in a lane, and says how long the oldest has.
func (w *Workers) Backlog(which Lane) (waiting int, oldest time.Duration) {
	l := &w.lanes[which]
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, jobs := range l.turns {
		for _, queue := range [][]job{jobs.underWay, jobs.fresh} {
			if len(queue) > 0 {
				oldest = max(oldest, time.Since(queue[0].queuedAt))
			}
		}
	}
	return l.waiting, oldest
}

// Run works until ctx ends. Jobs that are left are dropped: each stream's wake time stands for them.
func (w *Workers) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for i := range w.lanes {
		l := &w.lanes[i]
		context.AfterFunc(ctx, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.arrived.Broadcast()
		})
		for range workersPerLane[i] {
			workers.Go(func() {
				for do := l.next(ctx); do != nil; do = l.next(ctx) {
					do(ctx)
				}
			})
		}
	}
	workers.Wait()
}

func (l *lane) next(ctx context.Context) func(context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !slices.ContainsFunc(l.turns, l.isBelowShare) && ctx.Err() == nil {
		l.arrived.Wait()
	}
	if ctx.Err() != nil {
		return nil
	}
	for !l.isBelowShare(l.turns[0]) {
		l.turns = append(l.turns[1:], l.turns[0])
	}
	jobs := l.turns[0]
	taken := jobs.take()
	l.turns, l.waiting = l.turns[1:], l.waiting-1
	if len(jobs.underWay)+len(jobs.fresh) > 0 {
		l.turns = append(l.turns, jobs)
	} else {
		delete(l.byNamespace, jobs.name)
	}
	if l.share == 0 {
		return taken.do
	}
	l.held[jobs.name]++
	return func(ctx context.Context) {
		defer l.release(jobs.name)
		taken.do(ctx)
	}
}

func (l *lane) isBelowShare(jobs *namespaceJobs) bool {
	return l.share == 0 || l.held[jobs.name] < l.share
}

func (l *lane) release(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[namespace]--
	if l.held[namespace] == 0 {
		delete(l.held, namespace)
	}
	l.arrived.Signal()
}

func (n *namespaceJobs) take() (taken job) {
	n.served++
	queue := &n.underWay
	if len(n.underWay) == 0 || (len(n.fresh) > 0 && n.served%turnsPerFreshJob == 0) {
		queue = &n.fresh
	}
	taken, (*queue)[0], *queue = (*queue)[0], job{}, (*queue)[1:]
	return taken
}
