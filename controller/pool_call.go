package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// stayFor is how long a worker keeps to one workflow while others wait. Its result and its next step then share a commit.
	stayFor = 250 * time.Millisecond
	// turnsPerCall bounds the workflows that one call asks for steps.
	turnsPerCall = 8
)

// ErrHalted says that a workflow cannot take a worker's report. The worker keeps it.
var ErrHalted = errors.New("the workflow is halted")

// workerCall is one try at answering a call.
type workerCall struct {
	*Pools
	Worker
	call   protocol.Call
	answer protocol.Answer

	pool *livePool
	line *workerLine
	// These are the line's, the pool's and the board's, from before anything was read.
	woken    <-chan struct{}
	arrivals int
	epoch    string
	// takes is set if it may be given steps.
	takes   bool
	visited []string
}

// open sees whether the call is for this replica, and notes it. It sets the answer if there is one already.
func (c *workerCall) open(now time.Time) {
	c.pool, c.epoch = c.board.open(c.Owner, c.Pool), c.board.epoch
	callers := &c.pool.callers
	c.line = callers.lineOf(c.Pod.UID)
	line := c.line
	line.calledAt = now
	c.pool.fleet.noteCall(c.Pod.UID, now)
	if c.call.Sequence > line.sequence {
		line.sequence = c.call.Sequence
		callers.wakeLine(line)
	}
	if c.call.Leaving && !line.leaving {
		line.leaving = true
		c.board.stir(c.pool)
	}
	isHome := c.lease.isAssigned(c.Owner.UID)
	if !isHome && c.call.Redials >= protocol.MostRedials {
		line.guestUntil = now.Add(guestFor)
	}
	if recall := c.call.Recall; recall != nil && recall.Asked == c.epoch && line.recalledIn != c.epoch {
		callers.remember(line, *recall)
		c.board.stir(c.pool) // The others may have waited for this.
	}
	switch {
	case !isHome && !now.Before(line.guestUntil):
		c.answer.Redial = true
	case line.recalledIn != c.epoch:
		c.answer.Recall = c.epoch
	case c.call.Sequence < line.sequence || line.leaving || c.board.isGoing(c.pool, c.Pod.UID):
	case line.isTaking:
		line.wasPassedOver = true
	default:
		line.isTaking, c.takes = true, true
	}
	c.woken, c.arrivals = line.woken, c.pool.demands.arrivals
}

// close gives nil if the call is to be answered now.
func (c *workerCall) close(failed bool) (woken <-chan struct{}) {
	callers := &c.pool.callers
	waits := !failed && c.call.Sequence == c.line.sequence && c.answer.IsEmpty() && !c.call.HasNews()
	if c.takes {
		if waits && c.room("") > 0 {
			callers.markIdle(c.line)
		}
		// A step may have come since the line was looked at.
		hasMissed := c.pool.demands.arrivals != c.arrivals && c.pool.demands.queued > 0
		if c.line.wasPassedOver || (waits && hasMissed && c.room("") > 0) {
			callers.wakeLine(c.line)
		}
		c.line.isTaking, c.line.wasPassedOver = false, false
	}
	for _, report := range c.call.Steps {
		if report.End != nil && !report.StartedAt.IsZero() {
			c.pool.fleet.stepTimes.Add(report.End.FinishedAt.Sub(report.StartedAt))
		}
	}
	if !waits {
		return nil
	}
	return c.woken
}

// mayBeGiven is false while a step that waits may be one that another worker has yet to say it has run. It needs the
// board's mutex.
func (c *workerCall) mayBeGiven() bool {
	if c.board.isGoing(c.pool, c.Pod.UID) {
		return false
	}
	isSettled := !c.store.Now().Before(c.board.settledAt) || !c.lease.isAssigned(c.Owner.UID)
	return c.takes && c.epoch == c.board.epoch && (isSettled || c.pool.hasHeardAll(c.epoch))
}

// room is what the worker has beside its steps of other workflows. It needs the board's mutex.
func (c *workerCall) room(workflowUID string) int {
	running := 0
	for _, report := range c.call.Steps {
		if report.End == nil && report.Workflow != workflowUID {
			running++
		}
	}
	return c.Pool.Capacity - max(running, c.pool.demands.engagementOf(c.Pod.UID, workflowUID).Steps)
}

// serve visits the workflows that the worker has to do with, and then those in line for as long as it has room.
func (c *workerCall) serve(ctx context.Context) error {
	if c.call.Leaving && c.Pool.NamespaceWide {
		// Another replica may have given it a step whose answer was lost.
		if err := c.readDemands(ctx); err != nil {
			return err
		}
	}
	for _, uid := range c.concerned() {
		if err := c.visit(ctx, uid, false); err != nil {
			return err
		}
	}
	for asked := []string(nil); len(asked) < turnsPerCall && len(c.answer.Run) == 0; {
		var uid string
		c.board.with(func(time.Time) {
			if c.mayBeGiven() && c.room("") > 0 {
				uid = c.pool.demands.takeTurn(asked)
			}
		})
		if uid == "" {
			break
		}
		asked = append(asked, uid)
		if err := c.visit(ctx, uid, true); err != nil {
			return err
		}
	}
	c.board.with(func(time.Time) {
		isRunning := func(report protocol.StepReport) bool { return report.End == nil }
		isFree := c.pool.demands.engagementOf(c.Pod.UID, "").Steps == 0 && !slices.ContainsFunc(c.call.Steps, isRunning)
		c.answer.Dismissed = c.call.Leaving && isFree && !c.line.isTaking && c.answer.IsEmpty()
	})
	return nil
}

// concerned gives the UIDs of the workflows that the call reports on, or that may have something to tell the worker.
func (c *workerCall) concerned() (uids []string) {
	for _, report := range c.call.Steps {
		if c.Pool.NamespaceWide || report.Workflow == c.Owner.UID {
			uids = append(uids, report.Workflow)
		}
	}
	if !c.Pool.NamespaceWide && (c.call.Leaving || !c.lease.isAssigned(c.Owner.UID)) {
		uids = append(uids, c.Owner.UID)
	}
	c.board.with(func(time.Time) {
		for _, stream := range c.pool.demands.engaging(c.Pod.UID) {
			uids = append(uids, stream.UID)
		}
	})
	slices.Sort(uids)
	return slices.Compact(uids)
}

// visit commits what the worker has said of one workflow, with the steps that it is given, and adds its orders to the answer.
func (c *workerCall) visit(ctx context.Context, uid string, isItsTurn bool) error {
	heard := workflow.WorkerCalled{Worker: c.Worker.Worker}
	for _, report := range c.call.Steps {
		if report.Workflow == uid {
			heard.Steps = append(heard.Steps, report)
		}
	}
	identity, isOver, err := c.find(ctx, uid)
	if err == nil && !isOver && !slices.Contains(c.visited, uid) {
		err = c.saveLogs(ctx, identity, heard)
	}
	if err == nil && !isOver {
		err = c.workflows.turns.command(ctx, identity, func(s *stream) error { return c.decide(ctx, s, heard, isItsTurn) })
	}
	if isOver || errors.Is(err, ErrNotFound) {
		c.board.withdraw(events.Stream{UID: uid})
		err = nil
	}
	for _, report := range heard.Steps {
		if isOver && report.End == nil && !report.Stopping {
			c.answer.Stop = append(c.answer.Stop, report.Attempt)
		}
	}
	c.visited = append(c.visited, uid)
	if err != nil && identity.UID != "" {
		// A commit may have been made all the same. A reconcile posts the workflow's demands as they are.
		c.queue.post(identity, func(mail *mailbox) { mail.nudged = true })
	}
	return err
}

// find gives ErrNotFound for a workflow that the worker has no business with.
func (c *workerCall) find(ctx context.Context, uid string) (identity events.Stream, isOver bool, _ error) {
	c.board.with(func(time.Time) {
		if posted := c.pool.demands.byWorkflow[uid]; posted != nil {
			identity = posted.stream
		}
	})
	if identity.UID != "" {
		return identity, false, nil
	}
	if err := uuid.Validate(uid); err != nil {
		return identity, false, ErrNotFound
	}
	head, err := readHead(ctx, c.store, uid)
	if err == nil && (head.Stream.Kind != events.KindWorkflow || head.Stream.Namespace != c.Owner.Namespace) {
		return identity, false, ErrNotFound
	}
	return head.Stream, head.Phase.Finished(), err
}

// saveLogs comes before the commit of a step's end, so that whoever sees that end has the whole log.
func (c *workerCall) saveLogs(ctx context.Context, identity events.Stream, heard workflow.WorkerCalled) error {
	parts := slices.DeleteFunc(slices.Clone(heard.Steps), func(report protocol.StepReport) bool { return report.Log == nil })
	if len(parts) == 0 {
		return nil
	}
	limits := make([]int, len(parts))
	err := c.workflows.turns.command(ctx, identity, func(s *stream) error {
		for i, part := range parts {
			limits[i] = s.workflow.LogBytesOf(heard.Worker, part.Attempt)
		}
		if slices.Contains(limits, 0) {
			return confirmLatest(ctx, c.store, s)
		}
		return nil
	})
	if err != nil {
		return err
	}
	owner := pod.Owner{Namespace: identity.Namespace, Name: identity.Name, UID: identity.UID}
	for i, part := range parts {
		if limits[i] == 0 {
			continue
		}
		key := logKey{pod.Ref{Owner: owner, Name: part.Pod}, spec.MainContainer}
		if _, err := c.logs.addToSavedLog(ctx, key, logText{lines: part.Log.Lines, cut: part.Log.Cut}, limits[i]); err != nil {
			return fmt.Errorf("save the log of %s: %w", part.Pod, err)
		}
	}
	return nil
}

// decide needs the stream's turn.
func (c *workerCall) decide(ctx context.Context, s *stream, heard workflow.WorkerCalled, isItsTurn bool) error {
	offer, err := c.offer(ctx, s, isItsTurn)
	if err != nil {
		return err
	}
	var matched []protocol.Assignment
	version := s.workflow.Version
	err = c.workflows.decideIfAny(ctx, s, func(decided *decisions) {
		var inputs []workflow.Input
		inputs, matched = s.workflow.Match(offer, c.pods, decided.now)
		if len(inputs) > 0 {
			decided.add(inputs...)
		}
	}, heard)
	if err != nil {
		return err
	}
	if s.workflow.Halted != "" && !s.workflow.Finished() {
		return ErrHalted
	}
	run, stop := s.workflow.Orders(heard, matched, c.pods, c.store.Now())
	isWeighty := len(run)+len(stop) > 0 || c.call.HasNews() || c.call.Leaving
	if isWeighty && s.workflow.Version == version {
		if err := confirmLatest(ctx, c.store, s); err != nil {
			return err
		}
	}
	c.answer.Run, c.answer.Stop = append(c.answer.Run, run...), append(c.answer.Stop, stop...)
	return nil
}

// confirmLatest gives ErrConflict if the state is not the latest. It is for a turn that commits nothing.
func confirmLatest(ctx context.Context, store Store, s *stream) error {
	head, err := readHead(ctx, store, s.uid)
	if err == nil && head.Version != s.workflow.Version {
		return ErrConflict
	}
	return err
}

// offer has no room if the worker is to take nothing of this workflow now. It needs the stream's turn.
func (c *workerCall) offer(ctx context.Context, s *stream, isItsTurn bool) (workflow.Offer, error) {
	offer := workflow.Offer{Worker: c.Worker.Worker}
	if c.takes && !s.isVouchedFor {
		// A history that has just been read may have gone back without this replica knowing yet.
		if err := c.continuity.check(ctx); err != nil {
			return offer, err
		}
		s.isVouchedFor = true
	}
	c.board.with(func(now time.Time) {
		line := c.line
		if isItsTurn || line.stayedWith != s.uid {
			line.stayedWith, line.stayedSince = s.uid, now
		}
		mayStay := now.Sub(line.stayedSince) < stayFor || !c.pool.demands.hasOthersInLine(s.uid)
		if mayStay && c.mayBeGiven() {
			offer.Room = c.room(s.uid)
		}
		if len(c.pool.callers.ranIn) > 0 {
			offer.RanElsewhere = c.ranElsewhere
		}
	})
	return offer, nil
}

func (c *workerCall) ranElsewhere(attempt protocol.Attempt) (did bool) {
	c.board.with(func(time.Time) {
		worker, isRemembered := c.pool.callers.ranIn[attempt]
		did = isRemembered && worker != c.Pod.UID
	})
	return did
}
