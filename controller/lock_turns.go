package controller

import (
	"context"
	"slices"
	"sync"

	"github.com/wakeline/wakeline/domain/lock"
)

// lockJob is a commit that involves locks: a workflow's, or a change to one lock alone.
type lockJob struct {
	names []string
	// A workflow's has its business, and the changes that are committed with it.
	business *lock.Business
	changes  []Change
	// edit is any other's. It may be called more than once. With mustCommit, the wake time is written even if it emits
	// nothing, and counts that many nudges as heard.
	edit       func(context.Context, *lock.Open) error
	mustCommit bool
	nudges     int

	// called gives the job its turn, as the first of a group. It gives nil once another has done it, and set err.
	called chan []*lockJob
	err    error
}

// lockTurns lets one group of jobs at a time have a lock, by its name. Jobs that have waited for the same lock are
// called together and share a commit, so a busy lock passes more of them the busier it is. Jobs on other locks never
// wait. Its mutex is held for no call.
type lockTurns struct {
	mu      sync.Mutex
	inUse   map[string]bool
	waiting []*lockJob
}

// take returns once the job is done: by do, together with those that were called with it, or by another's do.
func (t *lockTurns) take(ctx context.Context, job *lockJob, do func(group []*lockJob)) error {
	job.called = make(chan []*lockJob, 1)
	t.change(func() { t.waiting = append(t.waiting, job) })
	var group []*lockJob
	select {
	case group = <-job.called:
	case <-ctx.Done():
		if t.withdraw(job) {
			return ctx.Err()
		}
		group = <-job.called
	}
	if group == nil {
		return job.err
	}
	for _, member := range group {
		member.err = errTurnCutShort // It stands if do panics.
	}
	defer t.finish(group)
	do(group)
	return job.err
}

// withdraw fails for a job that has been called.
func (t *lockTurns) withdraw(job *lockJob) (wasWaiting bool) {
	t.change(func() {
		wasWaiting = slices.Contains(t.waiting, job)
		t.waiting = slices.DeleteFunc(t.waiting, func(other *lockJob) bool { return other == job })
	})
	return wasWaiting
}

func (t *lockTurns) finish(group []*lockJob) {
	t.change(func() {
		for _, member := range group {
			for _, name := range member.names {
				delete(t.inUse, name)
			}
		}
	})
	for _, member := range group[1:] {
		member.called <- nil
	}
}

// change then calls the jobs whose locks are free. None overtakes an earlier one at any lock.
func (t *lockTurns) change(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
	var groups []*lockGroup
	var left []*lockJob
	groupOf, awaited := map[string]*lockGroup{}, map[string]bool{}
	isTaken := func(name string) bool { return t.inUse[name] || awaited[name] }
	for _, job := range t.waiting {
		group, fits := groupFor(job, groupOf)
		if !fits || slices.ContainsFunc(job.names, isTaken) {
			left = append(left, job)
			for _, name := range job.names {
				awaited[name] = true
			}
			continue
		}
		if group == nil {
			group = &lockGroup{}
			groups = append(groups, group)
		}
		group.add(job)
		for _, name := range job.names {
			groupOf[name] = group
		}
	}
	t.waiting = left
	for name := range groupOf {
		t.inUse[name] = true
	}
	for _, group := range groups {
		group.jobs[0].called <- group.jobs
	}
}

// mostNamesInGroup keeps a job from waiting for the load of many locks that it has no use for.
const mostNamesInGroup = 512

type lockGroup struct {
	jobs  []*lockJob
	names int
	// written are the streams, other than locks, that its jobs change. One commit can change each only once.
	written []string
}

// groupFor gives the group that has some of the job's locks, or nil, and says whether the job may be called now.
func groupFor(job *lockJob, groupOf map[string]*lockGroup) (group *lockGroup, fits bool) {
	for _, name := range job.names {
		switch other := groupOf[name]; {
		case other == nil:
		case group != nil && other != group:
			return nil, false
		default:
			group = other
		}
	}
	return group, group == nil || group.hasRoomFor(job)
}

func (g *lockGroup) hasRoomFor(job *lockJob) bool {
	isWritten := func(change Change) bool { return slices.Contains(g.written, change.Stream.UID) }
	return job.business != nil && g.jobs[0].business != nil && g.names+len(job.names) <= mostNamesInGroup &&
		!slices.ContainsFunc(job.changes, isWritten)
}

func (g *lockGroup) add(job *lockJob) {
	g.jobs, g.names = append(g.jobs, job), g.names+len(job.names)
	for _, change := range job.changes {
		g.written = append(g.written, change.Stream.UID)
	}
}
