package controller

import (
	"context"
	"slices"
	"sync"
	"time"
)

// workersPerQueue is sized for waiting, not for computing: reconciles wait for a shared commit, and the rest
// for the cluster. More creates at once finish no sooner, and their bursts make an API server drop its watchers.
var workersPerQueue = [queueCount]int{
	QueueReconciles: 64, QueuePods: 16, QueueCleanUp: 16, QueueLookups: 8,
	QueueLogs: 16, QueueFollowedLogs: mostWithDoomed, QueueImages: 64,
}

// workersPerNamespace limits a work queue whose jobs wait for servers that a tenant chooses.
var workersPerNamespace = [queueCount]int{QueueImages: 8}

// turnsPerFreshJob keeps new work from starving behind a large workflow of its namespace.
const turnsPerFreshJob = 4

// Workers is the Executor of a real service: a fixed number of goroutines for each work queue. Namespaces take
// turns, and within one, work that is under way goes before new work. A queue holds at most one reconcile, and
// one window of each kind of effect, for each stream.
type Workers struct {
	queues [queueCount]workQueue
}

type workQueue struct {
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
	for i := range w.queues {
		w.queues[i].arrived, w.queues[i].byNamespace = sync.NewCond(&w.queues[i].mu), map[string]*namespaceJobs{}
		w.queues[i].share, w.queues[i].held = workersPerNamespace[i], map[string]int{}
	}
	return w
}

// Go queues a job.
func (w *Workers) Go(place Place, do func(context.Context)) {
	q := &w.queues[place.Queue]
	q.mu.Lock()
	jobs := q.byNamespace[place.Namespace]
	if jobs == nil {
		jobs = &namespaceJobs{name: place.Namespace}
		q.byNamespace[jobs.name], q.turns = jobs, append(q.turns, jobs)
	}
	q.waiting++
	if place.Fresh {
		jobs.fresh = append(jobs.fresh, job{do, time.Now()})
	} else {
		jobs.underWay = append(jobs.underWay, job{do, time.Now()})
	}
	q.mu.Unlock()
	q.arrived.Signal()
}

// Waiting counts a namespace's jobs that no worker has taken yet.
func (w *Workers) Waiting(which Queue, namespace string) int {
	q := &w.queues[which]
	q.mu.Lock()
	defer q.mu.Unlock()
	if jobs := q.byNamespace[namespace]; jobs != nil {
		return len(jobs.underWay) + len(jobs.fresh)
	}
	return 0
}

// Backlog counts all the jobs that wait in a work queue, and says how long the oldest has.
func (w *Workers) Backlog(which Queue) (waiting int, oldest time.Duration) {
	q := &w.queues[which]
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, jobs := range q.turns {
		for _, queue := range [][]job{jobs.underWay, jobs.fresh} {
			if len(queue) > 0 {
				oldest = max(oldest, time.Since(queue[0].queuedAt))
			}
		}
	}
	return q.waiting, oldest
}

// Run works until ctx ends. Jobs that are left are dropped: each stream's wake time stands for them.
func (w *Workers) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for i := range w.queues {
		q := &w.queues[i]
		context.AfterFunc(ctx, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.arrived.Broadcast()
		})
		for range workersPerQueue[i] {
			workers.Go(func() {
				for do := q.next(ctx); do != nil; do = q.next(ctx) {
					do(ctx)
				}
			})
		}
	}
	workers.Wait()
}

func (q *workQueue) next(ctx context.Context) func(context.Context) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !slices.ContainsFunc(q.turns, q.isBelowShare) && ctx.Err() == nil {
		q.arrived.Wait()
	}
	if ctx.Err() != nil {
		return nil
	}
	for !q.isBelowShare(q.turns[0]) {
		q.turns = append(q.turns[1:], q.turns[0])
	}
	jobs := q.turns[0]
	taken := jobs.take()
	q.turns, q.waiting = q.turns[1:], q.waiting-1
	if len(jobs.underWay)+len(jobs.fresh) > 0 {
		q.turns = append(q.turns, jobs)
	} else {
		delete(q.byNamespace, jobs.name)
	}
	if q.share == 0 {
		return taken.do
	}
	q.held[jobs.name]++
	return func(ctx context.Context) {
		defer q.release(jobs.name)
		taken.do(ctx)
	}
}

func (q *workQueue) isBelowShare(jobs *namespaceJobs) bool {
	return q.share == 0 || q.held[jobs.name] < q.share
}

func (q *workQueue) release(namespace string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held[namespace]--
	if q.held[namespace] == 0 {
		delete(q.held, namespace)
	}
	q.arrived.Signal()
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
