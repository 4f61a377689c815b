package controller

import (
	"context"
	"sync"
)

// workersPerLane is sized for waiting, not for computing: looks wait for a shared commit, and the rest
// for the cluster.
var workersPerLane = [laneCount]int{LaneLooks: 64, LanePods: 32, LaneCleanUp: 16, LaneLookups: 8}

// Workers is the Executor of a real service: a fixed number of goroutines for each lane, first come
// first served. A queue holds at most one look, and one window of each kind of task, for each stream.
type Workers struct {
	lanes [laneCount]lane
}

type lane struct {
	mu      sync.Mutex
	arrived *sync.Cond
	jobs    []func(context.Context)
}

// NewWorkers makes workers that take jobs at once and do them from Run on.
func NewWorkers() *Workers {
	w := &Workers{}
	for i := range w.lanes {
		w.lanes[i].arrived = sync.NewCond(&w.lanes[i].mu)
	}
	return w
}

// Go queues a job.
func (w *Workers) Go(which Lane, job func(context.Context)) {
	l := &w.lanes[which]
	l.mu.Lock()
	l.jobs = append(l.jobs, job)
	l.mu.Unlock()
	l.arrived.Signal()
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
				for job := l.next(ctx); job != nil; job = l.next(ctx) {
					job(ctx)
				}
			})
		}
	}
	workers.Wait()
}

func (l *lane) next(ctx context.Context) func(context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.jobs) == 0 && ctx.Err() == nil {
		l.arrived.Wait()
	}
	if ctx.Err() != nil {
		return nil
	}
	job := l.jobs[0]
	l.jobs[0], l.jobs = nil, l.jobs[1:]
	return job
}
