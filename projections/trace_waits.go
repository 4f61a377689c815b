package projections

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

// AtLock is the wait for a mutex or a semaphore.
const AtLock Activity = "lock"

// wait has no end while it lasts.
type wait struct {
	activity Activity
	from, to time.Time
	locks    []string
}

// waits are one run's stays at locks, in backoff and under suspension.
type waits struct {
	// of has the run's own under nil.
	of map[*history.Node][]*wait
	// These have not ended. Those at locks are by their requests.
	atLocks   map[int]*wait
	backoffs  map[string]*wait
	suspended *wait
}

func newWaits() waits {
	return waits{of: map[*history.Node][]*wait{}, atLocks: map[int]*wait{}, backoffs: map[string]*wait{}}
}

// note takes a record that the workflow has just folded.
func (w *waits) note(workflow *history.Workflow, record events.Record) {
	switch e := record.Event.(type) {
	case events.LockAwaited:
		request := workflow.Locks[e.Request]
		if request != nil && w.atLocks[e.Request] == nil && !slices.ContainsFunc(request.Names, isLimitOnWorkflows) {
			w.atLocks[e.Request] = w.begin(request.Node, wait{activity: AtLock, from: record.Time, locks: request.Names})
		}
	case events.LockAcquired:
		endWait(w.atLocks, e.Request, record.Time)
	case events.LockReleased:
		endWait(w.atLocks, e.Request, record.Time)
	case events.RetryScheduled:
		if n := workflow.Node(e.Node); n != nil && !e.DueAt.IsZero() {
			w.backoffs[e.Node] = w.begin(n, wait{activity: Backoff, from: record.Time})
		}
	case events.BackoffElapsed:
		endWait(w.backoffs, e.Node, record.Time)
	}
	switch {
	case workflow.Suspended && w.suspended == nil:
		w.suspended = w.begin(nil, wait{activity: Suspended, from: record.Time})
	case !workflow.Suspended && w.suspended != nil:
		w.suspended.to, w.suspended = record.Time, nil
	}
}

// isLimitOnWorkflows is true of the locks that stand for the operator's queues.
func isLimitOnWorkflows(name string) bool { return lock.ParseName(name).Type == lock.Parallelism }

func (w *waits) begin(n *history.Node, begun wait) *wait {
	w.of[n] = append(w.of[n], &begun)
	return &begun
}

func endWait[Key comparable](open map[Key]*wait, key Key, at time.Time) {
	if ended := open[key]; ended != nil {
		ended.to = at
		delete(open, key)
	}
}
