package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (c *Controller) moveWorkflow(ctx context.Context, s *stream, mail mailbox) error {
	inputs := slices.Clone(mail.hints)
	if s.workflow.Halted != "" && mail.due && !s.wakeAt.After(c.Store.Now()) {
		inputs = slices.Insert(inputs, 0, workflow.Input(workflow.Resume{}))
	}
	for _, ended := range mail.outcomes {
		if ended.input != nil {
			inputs = append(inputs, ended.input)
		} else {
			mail.due = true // Have the store say whether this state is still the latest.
		}
	}
	return c.decideWorkflow(ctx, s, mail, inputs...)
}

// decideWorkflow decides, appends and then acts. It acts only on a state whose version the store has
// just confirmed, so never from a cached view.
func (c *Controller) decideWorkflow(ctx context.Context, s *stream, mail mailbox, inputs ...workflow.Input) error {
	now := c.Store.Now()
	turn := beginTurn(s.workflow, now, inputs...)
	defer c.putLocksAway(turn)
	if err := c.settleLocks(ctx, turn, mail.due); err != nil {
		return err
	}
	change := turn.change()
	s.withdrawCreates(now)
	ledger := s.effects.after(mail.outcomes, now)
	var effects []workflow.Effect
	if c.holds(s.uid) {
		effects = ledger.choose(s.workflow, now)
		change.WakeAt, change.Nudges = moment.Earliest(change.WakeAt, ledger.nextRetry(now)), mail.nudges
	} else {
		c.handOver(&change, now)
	}

	wakesInTime := s.wakeAt.After(now) && !s.wakeAt.After(change.WakeAt)
	if len(change.Records) > 0 || len(effects) > 0 || mail.due || !wakesInTime || turn.desk != nil {
		if err := c.commitTurn(ctx, turn, change); err != nil {
			return err
		}
		s.wakeAt = change.WakeAt
	}
	s.effects = ledger
	c.act(s, effects, now)
	return nil
}

// commitTurn appends to the workflow, its locks and its caches in one transaction.
func (c *Controller) commitTurn(ctx context.Context, turn *turn, own Change) error {
	entries, err := c.cacheChanges(ctx, turn)
	if err != nil {
		return err
	}
	if err := c.commitWithLocks(ctx, turn.desk, append(entries, own)...); err != nil {
		return err
	}
	turn.committed = true
	return nil
}

// handOver has a stream's own replica look at once, since only that acts on it, and may have a stale state.
func (c *Controller) handOver(change *Change, now time.Time) {
	if !change.WakeAt.IsZero() && !c.holds(change.Stream.UID) {
		change.WakeAt, change.Nudge = now, append(change.Nudge, change.Stream.UID)
	}
}

// act starts what follows a commit.
func (c *Controller) act(s *stream, effects []workflow.Effect, confirmedAt time.Time) {
	for _, effect := range effects {
		c.dispatch(s, effect, confirmedAt)
	}
}

// turn is the decisions about one workflow that share a commit.
type turn struct {
	state   *workflow.State
	now     time.Time
	records []events.Record

	expected             int
	wasFinished, wasLive bool

	// desk is set once the turn has the locks to itself.
	desk      *lock.Desk
	committed bool
}

func beginTurn(state *workflow.State, now time.Time, inputs ...workflow.Input) *turn {
	t := &turn{state: state, now: now, expected: state.Version, wasFinished: state.Finished(), wasLive: state.Live}
	t.decide(inputs...)
	return t
}

func (t *turn) decide(inputs ...workflow.Input) {
	t.records = append(t.records, t.state.Decide(t.now, inputs...)...)
}

func (t *turn) change() Change {
	state := t.state
	change := Change{Stream: state.Stream, Expected: t.expected, Records: t.records, WakeAt: state.NextWake(t.now)}
	if len(t.records) > 0 {
		change.Listing = projections.OfWorkflow(state, t.expected)
	}
	if state.Cron != "" && (state.Finished() != t.wasFinished || state.Live != t.wasLive) {
		change.Nudge = []string{state.Cron}
	}
	return change
}

// commitOpening commits a workflow's first change, with any others, and starts to act on it.
func (c *Controller) commitOpening(ctx context.Context, state *workflow.State, now time.Time, opening Change, others ...Change) error {
	if c.handOver(&opening, now); !c.isAssigned(state.Stream.UID) {
		return c.commit(ctx, append(others, opening)...)
	}
	// Holding the turn keeps a look from loading what is in hand already.
	s := c.acquire(state.Stream)
	defer c.release(s)
	return c.takeTurn(ctx, s, func() error {
		if err := c.commit(ctx, append(others, opening)...); err != nil {
			return err
		}
		if s.workflow, s.wakeAt = state, opening.WakeAt; c.holds(s.uid) {
			c.act(s, s.effects.choose(state, now), now)
		}
		return nil
	})
}

// CommandWorkflow gives a workflow an input of a user's, and returns its listing once that is committed.
func (c *Controller) CommandWorkflow(ctx context.Context, identity events.Stream, input workflow.Input) (listing projections.Listing, err error) {
	err = c.command(ctx, identity, func(s *stream) error {
		if err := c.decideWorkflow(ctx, s, mailbox{due: true}, input); err != nil {
			return err
		}
		listing = projections.OfWorkflow(s.workflow, 0)
		return nil
	})
	return listing, err
}

// Execute is CommandWorkflow for a command that the workflow may not allow, which gives a *workflow.Refusal.
func (c *Controller) Execute(ctx context.Context, identity events.Stream, command workflow.Command) (listing projections.Listing, err error) {
	var refusal error
	err = c.command(ctx, identity, func(s *stream) error {
		inputs := []workflow.Input{command}
		if refusal = s.workflow.Check(command); refusal != nil {
			inputs = nil // The commit still shows that the refusal came from the latest state.
		}
		if err := c.decideWorkflow(ctx, s, mailbox{due: true}, inputs...); err != nil {
			return err
		}
		listing = projections.OfWorkflow(s.workflow, 0)
		return nil
	})
	return listing, cmp.Or(err, refusal)
}
