package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// stream is what this process holds of one history. All of it can be lost at any time.
type stream struct {
	uid, namespace string

	// Guarded by Controller.mu.
	holders int
	mail    mailbox
	// looking is set from when a look is asked for until one ends with an empty mailbox.
	looking bool
	// asideUntil puts off the next try of a stalled stream.
	asideUntil time.Time

	// turn is held from load to act. It guards what follows.
	turn     sync.Mutex
	workflow *workflow.State
	cron     *cron.State
	wakeAt   time.Time
	effects  effectLedger
	// creates has a flag for each create that is under way, which withdraws it if it has not begun.
	creates map[workflow.Effect]*atomic.Bool
}

// mailbox is what has come in since the last look began.
type mailbox struct {
	// hints come from the watch. outcomes come from effects, and must be committed before those are repeated.
	hints    []workflow.Input
	outcomes []outcome
	// due says that the wake time has passed, and nudges is the store's count as of then.
	due    bool
	nudges int
	// version is the latest that a poll has seen, which another replica's command may have written.
	version int
	// since is when the first hint or outcome came in.
	since time.Time
}

func (m *mailbox) isEmpty() bool { return len(m.hints) == 0 && len(m.outcomes) == 0 && !m.due }

func (s *stream) forget() { s.workflow, s.cron, s.wakeAt = nil, nil, time.Time{} }

func (s *stream) worthKeeping() bool {
	return s.cron != nil && s.cron.Live || s.workflow != nil && (!s.workflow.Finished() || s.workflow.Collecting()) || s.effects.isBackingOff()
}

// hold needs Controller.mu.
func (c *Controller) hold(identity events.Stream) *stream {
	uid := identity.UID
	s := c.busy[uid]
	if s == nil {
		if s, _ = c.idle.Peek(uid); s == nil {
			s = &stream{uid: uid, namespace: identity.Namespace}
		}
		c.idle.Remove(uid)
		c.busy[uid] = s
	}
	s.holders++
	return s
}

func (c *Controller) acquire(identity events.Stream) *stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hold(identity)
}

func (c *Controller) release(s *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.holders--; s.holders == 0 {
		if delete(c.busy, s.uid); s.worthKeeping() {
			c.idle.Add(s.uid, s)
		}
	}
}

// post puts something in a stream's mailbox, and sees that a look follows.
func (c *Controller) post(identity events.Stream, put func(*mailbox)) {
	c.mu.Lock()
	s := c.hold(identity)
	put(&s.mail)
	start := !s.looking
	if s.looking = true; !start {
		s.holders-- // The look that is under way holds it.
	}
	c.mu.Unlock()
	if start {
		c.queueLook(s)
	}
}

func (s *stream) identity() events.Stream { return events.Stream{UID: s.uid, Namespace: s.namespace} }

func (c *Controller) queueLook(s *stream) {
	c.Executor.Go(Place{Lane: LaneLooks, Namespace: s.namespace}, func(ctx context.Context) { c.look(ctx, s) })
}

// look takes one turn with whatever has come in. If that fails, the mail is kept for the next.
func (c *Controller) look(ctx context.Context, s *stream) {
	c.mu.Lock()
	mail := s.mail
	s.mail = mailbox{nudges: mail.nudges}
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.takeTurn(ctx, s, func() error { return c.move(ctx, s, mail) })
	if err == nil && !mail.since.IsZero() {
		c.Meter.Reacted(c.Store.Now().Sub(mail.since))
	}
	if errors.Is(err, ErrNotFound) {
		err = nil // Not this database's. The sweep reports its objects.
	}
	stalled := err != nil && !errors.Is(err, ErrConflict)
	if stalled && !errors.Is(err, context.Canceled) {
		c.Log.Warn().Err(err).Str("uid", s.uid).Msg("a look failed, and will be repeated")
	}

	c.mu.Lock()
	if _, crashed := errors.AsType[*panicError](err); err != nil && !crashed {
		s.mail.hints, s.mail.outcomes = slices.Concat(mail.hints, s.mail.hints), slices.Concat(mail.outcomes, s.mail.outcomes)
		s.mail.due, s.mail.since = s.mail.due || mail.due, cmp.Or(mail.since, s.mail.since)
	}
	if errors.Is(err, events.ErrNewerFormat) {
		s.asideUntil = c.Store.Now().Add(asideFor)
	}
	again := stalled || !s.mail.isEmpty()
	if s.looking = again; stalled {
		c.stalled = append(c.stalled, s)
	}
	c.mu.Unlock()
	if !again {
		c.release(s)
	} else if !stalled {
		c.queueLook(s)
	}
}

// move loads the stream if need be, and moves it by its kind.
func (c *Controller) move(ctx context.Context, s *stream, mail mailbox) error {
	if len(mail.outcomes) == 0 && !c.isAssigned(s.uid) {
		return nil // Its shard has gone to another replica since the look was asked for.
	}
	if s.workflow != nil && mail.version > s.workflow.Version {
		if err := c.catchUp(ctx, s); err != nil {
			return err
		}
	}
	if s.workflow == nil && s.cron == nil {
		head, err := c.head(ctx, s.uid)
		if err != nil {
			return err
		}
		if head.Stream.Kind == events.KindLock {
			return c.moveLock(ctx, lock.NameOf(head.Stream))
		}
		if head.Phase.Finished() && !mail.due && len(mail.outcomes) == 0 {
			return nil // Late news of a finished workflow's pods is not worth a load.
		}
		if err := c.load(ctx, s, head.Stream); err != nil {
			return err
		}
	}
	switch {
	case s.cron != nil:
		return c.moveCron(ctx, s, mail.nudges)
	case s.workflow != nil:
		return c.moveWorkflow(ctx, s, mail)
	}
	return nil
}

func (c *Controller) load(ctx context.Context, s *stream, identity events.Stream) (err error) {
	switch {
	case identity.Kind == events.KindWorkflow && s.workflow == nil:
		s.workflow, err = LoadWorkflow(ctx, c.Store, identity)
		if gauges := s.workflow.RealtimeGauges(); err == nil && len(gauges) > 0 && c.Resumed != nil {
			c.Resumed(identity, gauges)
		}
	case identity.Kind == events.KindCron && s.cron == nil:
		s.cron, err = LoadCron(ctx, c.Store, identity)
	}
	return err
}

// catchUp reads what other replicas have appended to a cached workflow, which costs less than losing to them.
func (c *Controller) catchUp(ctx context.Context, s *stream) error {
	s.wakeAt = time.Time{}
	return CatchUp(ctx, c.Store, s.uid, s.workflow.Version, s.workflow.Apply)
}

type panicError struct{ cause any }

func (e *panicError) Error() string { return fmt.Sprintf("internal error: %v", e.cause) }

// takeTurn runs work alone on the stream. A state that work may have left ahead of the store is thrown
// away, and a panic halts this stream and no other.
func (c *Controller) takeTurn(ctx context.Context, s *stream, work func() error) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	err := c.guard(s, work)
	if crash, crashed := errors.AsType[*panicError](err); crashed {
		if haltErr := c.guard(s, func() error { return c.halt(ctx, s, crash.Error()) }); haltErr != nil {
			c.Log.Error().Err(haltErr).Str("uid", s.uid).Msg("cannot record that the stream is halted")
		}
	}
	return err
}

func (c *Controller) guard(s *stream, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &panicError{cause}
			c.Log.Error().Err(err).Str("uid", s.uid).Bytes("stack", debug.Stack()).Msg("panic")
		}
		if err != nil {
			s.forget()
		}
	}()
	return work()
}

func (c *Controller) halt(ctx context.Context, s *stream, reason string) error {
	s.effects = effectLedger{}
	head, err := c.head(ctx, s.uid)
	if err == nil {
		err = c.load(ctx, s, head.Stream)
	}
	switch {
	case err != nil:
		return err
	case s.cron != nil:
		return c.haltCron(ctx, s, head, reason)
	case s.workflow == nil:
		return nil
	}
	return c.decideWorkflow(ctx, s, mailbox{due: true}, workflow.Halt{Reason: reason})
}

// command takes a turn for a user, again if another writer gets in first.
func (c *Controller) command(ctx context.Context, identity events.Stream, work func(*stream) error) error {
	s := c.acquire(identity)
	defer c.release(s)
	return untilNoConflict(ctx, func() error {
		return c.takeTurn(ctx, s, func() error {
			if err := c.load(ctx, s, identity); err != nil {
				return err
			}
			if s.workflow != nil && !c.isAssigned(s.uid) {
				if err := c.catchUp(ctx, s); err != nil {
					return err
				}
			}
			return work(s)
		})
	})
}

// dropForeign lets go of other replicas' streams, which a command or an earlier share has left in the cache.
func (c *Controller) dropForeign() {
	own, _ := c.Shards()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, uid := range c.idle.Keys() {
		if !own.Has(uid) {
			c.idle.Remove(uid)
		}
	}
}
