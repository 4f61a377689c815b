package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Workflows decides, appends and acts for the workflows that exist, whether for the loop or for a user.
type Workflows struct {
	clock     levelClock
	lease     *Lease
	turns     *turns
	committer *committer
	locks     *Locks
	caches    *Caches
	effects   *dispatcher
	reminders *reminders
	pools     *poolBoard
}

// Command gives a workflow an input of a user's, and returns its listing once that is committed.
func (w *Workflows) Command(
	ctx context.Context, identity events.Stream, input workflow.Input,
) (projections.Listing, error) {
	return w.CommandIf(ctx, identity, func(*workflow.State) error { return nil }, input)
}

// Execute is Command for one that the workflow may not allow, which gives a *workflow.Refusal.
func (w *Workflows) Execute(
	ctx context.Context, identity events.Stream, command workflow.Command,
) (projections.Listing, error) {
	return w.CommandIf(ctx, identity, func(state *workflow.State) error { return state.Check(command) }, command)
}

// CommandIf is Command, unless check refuses the state that the input would be committed on. It then gives check's
// error. check may be called more than once, and must neither change nor keep the state.
func (w *Workflows) CommandIf(
	ctx context.Context, identity events.Stream, check func(*workflow.State) error, input workflow.Input,
) (projections.Listing, error) {
	var listing projections.Listing
	var refusal error
	err := w.turns.command(ctx, identity, func(s *stream) error {
		inputs := []workflow.Input{input}
		refusal = check(s.workflow)
		if refusal != nil {
			inputs = nil // The commit still shows that the refusal came from the latest state.
		}
		if err := w.decide(ctx, s, mailbox{due: true}, inputs...); err != nil {
			return err
		}
		listing = projections.OfWorkflow(s.workflow, 0)
		return nil
	})
	if err != nil {
		return projections.Listing{}, err
	}
	return listing, refusal
}

// View lends view a workflow's state, no older than the listing. That of a running workflow is already
// folded. view must be quick, and must neither change nor keep it.
func (w *Workflows) View(ctx context.Context, of projections.Listing, view func(*workflow.State)) error {
	return w.turns.command(ctx, of.Stream, func(s *stream) error {
		if s.workflow.Version < of.Version {
			if err := w.turns.catchUp(ctx, s); err != nil {
				return err
			}
		}
		view(s.workflow)
		return nil
	})
}

func (w *Workflows) reconcile(ctx context.Context, s *stream, mail mailbox) error {
	inputs := slices.Clone(mail.hints)
	mayResume := s.workflow.Halted != "" && w.turns.suspects.verdictOn(s.uid).reason == ""
	if mayResume && mail.due && !s.wakeAt.After(w.clock.Now()) {
		inputs = slices.Insert(inputs, 0, workflow.Input(workflow.Resume{}))
	}
	if len(mail.answers) > 0 {
		inputs = append(inputs, workflow.LocksAnswered(mail.answers))
	}
	for _, ended := range mail.outcomes {
		if ended.input != nil {
			inputs = append(inputs, ended.input)
		} else {
			mail.due = true // Have the store say whether this state is still the latest.
		}
	}
	return w.decide(ctx, s, mail, inputs...)
}

// decide decides, appends and then acts. It acts only on a state whose version the store has just confirmed, so never
// from a cached view. It needs the stream's turn.
func (w *Workflows) decide(ctx context.Context, s *stream, mail mailbox, inputs ...workflow.Input) error {
	return w.decideAnd(ctx, s, mail, func(*decisions) bool { return true }, inputs...)
}

// decideIfAny is decide for a pool, which often has nothing new to say. Without events it neither appends nor acts.
// more, unless it is nil, may add to the decisions.
func (w *Workflows) decideIfAny(ctx context.Context, s *stream, more func(*decisions), inputs ...workflow.Input) error {
	return w.decideAnd(ctx, s, mailbox{}, func(decided *decisions) bool {
		if more != nil {
			more(decided)
		}
		return len(decided.records) > 0
	}, inputs...)
}

func (w *Workflows) decideAnd(
	ctx context.Context, s *stream, mail mailbox, goOn func(*decisions) bool, inputs ...workflow.Input,
) error {
	now := w.clock.Now()
	if reason := w.turns.suspects.verdictOn(s.uid).reason; reason != "" && w.lease.isAssigned(s.uid) {
		inputs = append([]workflow.Input{workflow.Halt{Reason: reason}}, inputs...)
	}
	spent := w.turns.room.spend(ctx, s.workflow)
	defer spent.end()
	plan := s.effects.after(mail.outcomes)
	if w.lease.holds(s.uid) {
		inputs = append(inputs, w.effects.delays(s, plan, now)...)
	}
	decided := decide(s.workflow, now, w.clock.Level(), inputs...)
	decided.requestWorkers(w.effects.pods)
	if !goOn(decided) {
		w.pools.post(s.workflow)
		return nil
	}
	spent.stopWaiting()
	s.isCostly.Store(s.workflow.WasCostly())
	if s.workflow.WasCostly() {
		// It may have used up the turn's time, and would cost the same again.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
	}
	business := s.workflow.LockBusiness(now, mail.due, mail.nudgedBy)
	change := decided.change()
	change.Nudge = append(change.Nudge, s.workflow.LocksLeftBehind(mail.nudgedBy)...)
	s.withdrawCreates(now)
	if w.lease.holds(s.uid) {
		s.effects.choose(&plan, s.workflow, now)
		change.Nudges = mail.nudges
	} else {
		w.handOver(&change, now)
	}

	wakesInTime := s.wakeAt.After(now) && !s.wakeAt.After(change.WakeAt)
	acts := slices.ContainsFunc(plan.starts, workflow.Effect.NeedsCommit)
	if len(change.Records) > 0 || acts || mail.due || !wakesInTime || business != nil {
		entries, err := w.caches.changes(ctx, decided)
		if err != nil {
			return err
		}
		// The workflow, its caches and its locks share one transaction.
		if err := w.locks.commit(ctx, s.workflow.Stream.Namespace, business, append(entries, change)...); err != nil {
			return fmt.Errorf("append: %w", err)
		}
		s.wakeAt = change.WakeAt
	}
	w.act(s, plan, now)
	return nil
}

// act starts the effects, tells the pools, and sets the reminder.
func (w *Workflows) act(s *stream, plan effectPlan, confirmedAt time.Time) {
	w.pools.post(s.workflow)
	w.effects.carryOut(s, plan, confirmedAt)
	if w.lease.isAssigned(s.uid) {
		w.reminders.set(s.workflow.Stream, s.workflow.NextReminder(confirmedAt))
	}
}

// handOver has a stream's own replica reconcile at once, since only that acts on it, and may have a stale state.
func (w *Workflows) handOver(change *Change, now time.Time) {
	if !change.WakeAt.IsZero() && !w.lease.holds(change.Stream.UID) {
		change.WakeAt, change.Nudge = now, append(change.Nudge, change.Stream.UID)
	}
}

// start commits a workflow's first change, with any others, and starts to act on it.
func (w *Workflows) start(ctx context.Context, first opening, others ...Change) error {
	w.handOver(&first.change, first.now)
	changes := append(slices.Clip(others), first.change)
	if !w.lease.isAssigned(first.state.Stream.UID) {
		return w.committer.commit(ctx, changes...)
	}
	// Holding the turn keeps a reconcile from loading what is in hand already.
	return w.turns.takeNew(ctx, first.state.Stream, func(s *stream) error {
		s.isCostly.Store(first.state.WasCostly())
		if err := w.committer.commit(ctx, changes...); err != nil {
			return err
		}
		s.workflow, s.wakeAt, s.isVouchedFor = first.state, first.change.WakeAt, true
		if w.lease.holds(s.uid) {
			var plan effectPlan
			s.effects.choose(&plan, s.workflow, first.now)
			w.act(s, plan, first.now)
		}
		return nil
	})
}
