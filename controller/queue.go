package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// lockedAsideFor is how long a stream is left alone whose append has met a locked row.
const lockedAsideFor = time.Second

// mailbox is what has come in for a stream since its last reconcile began.
type mailbox struct {
	// hints come from the watch. outcomes come from effects, and must be committed before those are repeated.
	hints    []workflow.Input
	outcomes []outcome
	// answers are what locks have said. After a failed reconcile they are asked for again.
	answers []lock.Answer
	// due says that the wake time has passed, and reminded that a reminder's has. nudged has the stream's head read,
	// since others may have written to it.
	due, nudged, reminded bool
	// nudges and nudgedBy are the head's, if the reconcile has read it. They are never posted.
	nudges   int
	nudgedBy []string
	// version is the latest that a poll has seen, which another replica's command may have written.
	version int
	// since is when the first hint or outcome came in.
	since time.Time
}

func (m *mailbox) isEmpty() bool {
	return len(m.hints) == 0 && len(m.outcomes) == 0 && len(m.answers) == 0 && !m.due && !m.nudged && !m.reminded
}

// wake leaves it to the head whether a nudge makes the stream due, since it may have been heard by then.
func (m *mailbox) wake(isNudge bool) { m.due, m.nudged = m.due || !isNudge, m.nudged || isNudge }

// putBack returns earlier mail that a reconcile has failed to commit.
func (m *mailbox) putBack(earlier mailbox) {
	m.hints = slices.Concat(earlier.hints, m.hints)
	m.outcomes = slices.Concat(earlier.outcomes, m.outcomes)
	m.due, m.nudged, m.reminded = m.due || earlier.due, m.nudged || earlier.nudged, m.reminded || earlier.reminded
	m.since = cmp.Or(earlier.since, m.since)
}

// inbox is a stream's place in the reconcileQueue.
type inbox struct {
	mail mailbox
	// queued is set from when a reconcile is asked for until one ends with an empty mailbox.
	queued bool
	// asideUntil puts off the next try of a stalled stream.
	asideUntil time.Time
}

// reconcileQueue sees that a reconcile follows whatever is posted to a stream. It has at most one queued or under way
// for each stream, which holds that stream in the cache.
type reconcileQueue struct {
	cache     *streamCache
	executor  Executor
	clock     clock
	reconcile func(context.Context, *stream, mailbox) error

	// mu also guards every stream's inbox.
	mu sync.Mutex
	// stalled are the streams whose reconcile failed. The next poll that reaches the store tries them again.
	stalled []*stream
}

// post puts something in a stream's mailbox.
func (q *reconcileQueue) post(identity events.Stream, put func(*mailbox)) {
	s := q.cache.acquire(identity)
	q.mu.Lock()
	put(&s.inbox.mail)
	wasQueued := s.inbox.queued
	s.inbox.queued = true
	q.mu.Unlock()
	if wasQueued {
		q.cache.release(s)
	} else {
		q.enqueue(s)
	}
}

// postHints passes on news of a workflow's pods.
func (q *reconcileQueue) postHints(owner pod.Owner, hints ...workflow.Input) {
	q.post(events.Stream{UID: owner.UID, Namespace: owner.Namespace}, func(mail *mailbox) {
		mail.hints = append(mail.hints, hints...)
		q.noteArrival(mail)
	})
}

// leaveAnswer puts a lock's answer in its workflow's mailbox, for a reconcile that is yet to be asked for. The stream
// stays in the cache until done is called.
func (q *reconcileQueue) leaveAnswer(answer lock.Answer) (done func()) {
	namespace, _, _ := strings.Cut(answer.Claim.Holder, "/")
	s := q.cache.acquire(events.Stream{UID: answer.Claim.Workflow, Namespace: namespace})
	q.mu.Lock()
	defer q.mu.Unlock()
	s.inbox.mail.answers = append(s.inbox.mail.answers, answer)
	return func() { q.cache.release(s) }
}

// postOutcome passes on how an effect ended.
func (q *reconcileQueue) postOutcome(s *stream, ended outcome) {
	q.post(s.identity(), func(mail *mailbox) {
		mail.outcomes = append(mail.outcomes, ended)
		q.noteArrival(mail)
	})
}

func (q *reconcileQueue) noteArrival(mail *mailbox) {
	if mail.since.IsZero() {
		mail.since = q.clock.Now()
	}
}

func (q *reconcileQueue) enqueue(s *stream) {
	place := Place{Queue: QueueReconciles, Namespace: s.namespace}
	if s.isCostly.Load() {
		place.Queue = QueueCostly
	}
	q.executor.Go(place, func(ctx context.Context) { q.serve(ctx, s) })
}

// serve reconciles once with whatever has come in. If that fails, the mail is kept for the next time.
func (q *reconcileQueue) serve(ctx context.Context, s *stream) {
	q.mu.Lock()
	mail := s.inbox.mail
	s.inbox.mail = mailbox{}
	q.mu.Unlock()

	err := q.reconcile(ctx, s, mail)
	_, crashed := errors.AsType[*panicError](err)
	stalled := err != nil && !errors.Is(err, ErrConflict)

	q.mu.Lock()
	if err != nil && !crashed {
		s.inbox.mail.putBack(mail)
	}
	if errors.Is(err, events.ErrNewerFormat) {
		s.inbox.asideUntil = q.clock.Now().Add(asideFor)
	}
	if errors.Is(err, ErrLocked) {
		s.inbox.asideUntil = q.clock.Now().Add(lockedAsideFor)
	}
	if stalled {
		q.stalled = append(q.stalled, s)
	}
	again := stalled || !s.inbox.mail.isEmpty()
	s.inbox.queued = again
	q.mu.Unlock()

	if !again {
		q.cache.release(s)
	} else if !stalled {
		q.enqueue(s)
	}
}

func (q *reconcileQueue) countStalled() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.stalled)
}

// endAsides is for when the clock that they were set by can no longer be trusted.
func (q *reconcileQueue) endAsides() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range q.stalled {
		s.inbox.asideUntil = time.Time{}
	}
}

// retryStalled leaves the streams that are still set aside.
func (q *reconcileQueue) retryStalled() {
	now := q.clock.Now()
	var ready, aside []*stream
	q.mu.Lock()
	for _, s := range q.stalled {
		if s.inbox.asideUntil.After(now) {
			aside = append(aside, s)
		} else {
			ready = append(ready, s)
		}
	}
	q.stalled = aside
	q.mu.Unlock()
	for _, s := range ready {
		q.enqueue(s)
	}
}
