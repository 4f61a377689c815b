package controller

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

// slowAfter is when a job is taken to be waiting for a server that hangs, and gives its place to another namespace's.
const slowAfter = 250 * time.Millisecond

// capacity is how many of a work queue's jobs may be under way.
type capacity struct {
	// prompt places are for the namespaces that have no slow job. slow ones are for those that have.
	prompt, slow int
	// share is the most that one namespace holds. A quarter of it is had even when the slow places are full.
	share int
}

// capacities are sized for waiting, not for computing: reconciles wait for a shared commit, and the rest for the
// cluster. More creates at once finish no sooner, and their bursts make an API server drop its watchers.
var capacities = [queueCount]capacity{
	QueueReconciles:   {prompt: 64, slow: 64, share: 64},
	QueuePods:         {prompt: 16, slow: 64, share: 16},
	QueueChecks:       {prompt: 16, slow: 64, share: 16},
	QueueCleanUp:      {prompt: 16, slow: 64, share: 16},
	QueueLookups:      {prompt: 8, slow: 32, share: 8},
	QueueImages:       {prompt: 64, slow: 64, share: 8},
	QueueLogs:         {prompt: 16, slow: 64, share: 16},
	QueueFollowedLogs: {prompt: mostWithDoomed, slow: mostWithDoomed, share: mostWithDoomed},
	QueueCostly:       {prompt: halfTheCores, slow: halfTheCores, share: halfTheCores},
	// All of a namespace's notifiers may hang, and its occasions are still routed.
	QueueNotifications: {prompt: 64, slow: 1024, share: MostNotifiers + 1},
}

var halfTheCores = max(1, runtime.GOMAXPROCS(0)/2)

// turnsPerFreshJob keeps new work from starving behind a large workflow of its namespace.
const turnsPerFreshJob = 4

// Workers is the Executor of a real service. Namespaces take turns in each work queue, and within one, work that is
// under way goes before new work. A queue holds at most one reconcile, and one window of each kind of effect, for each
// stream.
type Workers struct {
	queues [queueCount]workQueue
}

type workQueue struct {
	capacity capacity
	workers  sync.WaitGroup

	mu sync.Mutex
	// ctx is Run's, and nil before that.
	ctx context.Context
	// byNamespace has those with a job that waits or runs. turns has those that wait, the next to be served first.
	byNamespace map[string]*namespaceJobs
	turns       []*namespaceJobs
	waiting     int
	// prompt has the running jobs that hold a prompt place, the oldest first. slow counts the others.
	prompt []*job
	slow   int
	// isAlarmSet says that the queue will be looked at when its oldest prompt job turns slow.
	isAlarmSet bool
}

type namespaceJobs struct {
	name            string
	underWay, fresh []*job
	served          int
	// running has the jobs that have begun, the oldest first.
	running []*job
}

type job struct {
	do                func(context.Context)
	of                *namespaceJobs
	queuedAt, beganAt time.Time
}

// NewWorkers makes workers that take jobs at once and do them from Run on.
func NewWorkers() *Workers {
	w := &Workers{}
	for i := range w.queues {
		w.queues[i].capacity, w.queues[i].byNamespace = capacities[i], map[string]*namespaceJobs{}
	}
	return w
}

// Go queues a job.
func (w *Workers) Go(place Place, do func(context.Context)) {
	q := &w.queues[place.Queue]
	q.mu.Lock()
	defer q.mu.Unlock()
	jobs := q.byNamespace[place.Namespace]
	if jobs == nil {
		jobs = &namespaceJobs{name: place.Namespace}
		q.byNamespace[jobs.name] = jobs
	}
	if jobs.waiting() == 0 {
		q.turns = append(q.turns, jobs)
	}
	q.waiting++
	queued := &job{do: do, of: jobs, queuedAt: time.Now()}
	if place.Fresh {
		jobs.fresh = append(jobs.fresh, queued)
	} else {
		jobs.underWay = append(jobs.underWay, queued)
	}
	q.startWorkers()
}

// Waiting counts a namespace's jobs that no worker has taken yet.
func (w *Workers) Waiting(which Queue, namespace string) int {
	q := &w.queues[which]
	q.mu.Lock()
	defer q.mu.Unlock()
	if jobs := q.byNamespace[namespace]; jobs != nil {
		return jobs.waiting()
	}
	return 0
}

// Backlog counts all the jobs that wait in a work queue, and says how long the oldest has.
func (w *Workers) Backlog(which Queue) (waiting int, oldest time.Duration) {
	q := &w.queues[which]
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, jobs := range q.turns {
		for _, queue := range [][]*job{jobs.underWay, jobs.fresh} {
			if len(queue) > 0 {
				oldest = max(oldest, time.Since(queue[0].queuedAt))
			}
		}
	}
	return q.waiting, oldest
}

// SlowNamespaces counts those whose jobs wait in a work queue behind slow ones of their own.
func (w *Workers) SlowNamespaces(which Queue) (count int) {
	q := &w.queues[which]
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, jobs := range q.turns {
		if jobs.isSlow(time.Now()) {
			count++
		}
	}
	return count
}

// Run works until ctx ends. Jobs that are left are dropped: each stream's wake time stands for them.
func (w *Workers) Run(ctx context.Context) {
	for i := range w.queues {
		q := &w.queues[i]
		q.mu.Lock()
		q.ctx = ctx
		q.startWorkers()
		q.mu.Unlock()
	}
	<-ctx.Done()
	for i := range w.queues {
		q := &w.queues[i]
		q.mu.Lock()
		q.ctx = nil
		q.mu.Unlock()
		q.workers.Wait()
	}
}

// startWorkers begins every job that may. It needs mu, as do the methods after work.
func (q *workQueue) startWorkers() {
	for {
		first := q.beginNext()
		if first == nil {
			break
		}
		ctx := q.ctx
		q.workers.Go(func() { q.work(ctx, first) })
	}
	if q.waiting == 0 || len(q.prompt) == 0 || q.isAlarmSet || q.isStopped() {
		return
	}
	q.isAlarmSet = true
	time.AfterFunc(slowAfter-time.Since(q.prompt[0].beganAt), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.isAlarmSet = false
		q.startWorkers()
	})
}

// work goes on to further jobs while there are any, since its stack has grown to fit them.
func (q *workQueue) work(ctx context.Context, current *job) {
	for current != nil {
		current.do(ctx)
		q.mu.Lock()
		q.end(current)
		current = q.beginNext()
		q.startWorkers()
		q.mu.Unlock()
	}
}

func (q *workQueue) isStopped() bool { return q.ctx == nil || q.ctx.Err() != nil }

// beginNext gives a place to the job whose turn it is, and gives nil if none can have one.
func (q *workQueue) beginNext() *job {
	if q.waiting == 0 || q.isStopped() {
		return nil
	}
	now := time.Now()
	for len(q.prompt) > 0 && q.prompt[0].isSlow(now) {
		q.prompt = slices.Delete(q.prompt, 0, 1)
		q.slow++
	}
	at := slices.IndexFunc(q.turns, func(jobs *namespaceJobs) bool { return q.hasPlaceFor(jobs, now) })
	if at < 0 {
		return nil
	}
	jobs := q.turns[at]
	taken := jobs.take()
	q.turns = slices.Delete(q.turns, at, at+1)
	if jobs.waiting() > 0 {
		q.turns = append(q.turns, jobs)
	}
	q.waiting--
	taken.beganAt, jobs.running = now, append(jobs.running, taken)
	if jobs.isSlow(now) {
		q.slow++
	} else {
		q.prompt = append(q.prompt, taken)
	}
	return taken
}

func (q *workQueue) hasPlaceFor(jobs *namespaceJobs, now time.Time) bool {
	switch {
	case len(jobs.running) >= q.capacity.share:
		return false
	case jobs.isSlow(now):
		return q.slow < q.capacity.slow || len(jobs.running) < q.capacity.share/4
	}
	return len(q.prompt) < q.capacity.prompt
}

func (q *workQueue) end(ended *job) {
	jobs := ended.of
	jobs.running = slices.DeleteFunc(jobs.running, func(other *job) bool { return other == ended })
	if at := slices.Index(q.prompt, ended); at >= 0 {
		q.prompt = slices.Delete(q.prompt, at, at+1)
	} else {
		q.slow--
	}
	if len(jobs.running)+jobs.waiting() == 0 {
		delete(q.byNamespace, jobs.name)
	}
}

func (j *job) isSlow(now time.Time) bool { return now.Sub(j.beganAt) >= slowAfter }

func (n *namespaceJobs) isSlow(now time.Time) bool {
	return len(n.running) > 0 && n.running[0].isSlow(now)
}

func (n *namespaceJobs) waiting() int { return len(n.underWay) + len(n.fresh) }

func (n *namespaceJobs) take() (taken *job) {
	n.served++
	queue := &n.underWay
	if len(n.underWay) == 0 || (len(n.fresh) > 0 && n.served%turnsPerFreshJob == 0) {
		queue = &n.fresh
	}
	taken, (*queue)[0], *queue = (*queue)[0], nil, (*queue)[1:]
	return taken
}
