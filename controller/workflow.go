package controller

import (
	"context"
	"slices"
	"time"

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
	change := workflowChange(s.workflow, now, inputs...)
	s.withdrawCreates(now)
	ledger := s.effects.after(mail.outcomes, now)
	tasks := ledger.choose(s.workflow, now)
	change.WakeAt = moment.Earliest(change.WakeAt, ledger.nextRetry(now))

	wakesInTime := s.wakeAt.After(now) && !s.wakeAt.After(change.WakeAt)
	if len(change.Records) > 0 || len(tasks) > 0 || mail.due || !wakesInTime {
		if err := c.commit(ctx, change); err != nil {
			return err
		}
		s.wakeAt = change.WakeAt
	}
	s.effects = ledger
	c.act(s, tasks, now)
	return nil
}

// act starts what follows a commit.
func (c *Controller) act(s *stream, tasks []workflow.Task, confirmedAt time.Time) {
	for _, task := range tasks {
		c.dispatch(s, task, confirmedAt)
	}
	if moment.Reached(s.wakeAt, confirmedAt) {
		c.lookSoon(s.uid)
	}
}

func workflowChange(state *workflow.State, now time.Time, inputs ...workflow.Input) Change {
	change := Change{Stream: state.Stream, Expected: state.Version}
	wasFinished, wasLive := state.Finished(), state.Live
	if change.Records = state.Decide(now, inputs...); len(change.Records) > 0 {
		change.Listing = projections.OfWorkflow(state, change.Expected)
	}
	change.WakeAt = state.NextWake(now)
	if state.Finished() != wasFinished || state.Live != wasLive {
		change.Nudge = state.Cron
	}
	return change
}

// adopt starts to act on a workflow whose first change this process has just committed.
func (c *Controller) adopt(state *workflow.State, change Change, confirmedAt time.Time) {
	s := c.acquire(state.Stream.UID)
	defer c.release(s)
	_ = c.takeTurn(context.Background(), s, func() error { // Only a panic can fail it, and that is recorded.
		// A poll may have got to the stream first.
		if !s.loaded {
			s.workflow, s.wakeAt, s.loaded = state, change.WakeAt, true
			c.act(s, s.effects.choose(state, confirmedAt), confirmedAt)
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
