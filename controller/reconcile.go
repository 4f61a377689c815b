package controller

import (
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// reconciler moves a stream by its kind.
type reconciler struct {
	store     Store
	lease     *Lease
	turns     *turns
	workflows *Workflows
	crons     *Crons
	bindings  *Bindings
	locks     *Locks
	meter     Meter
	log       zerolog.Logger
	// notify has a notifier send what waits, in a queue of its own.
	notify func(events.Stream)
}

// reconcile takes one turn. After ErrConflict it should be repeated at once, and after any other error later.
func (r *reconciler) reconcile(ctx context.Context, s *stream, mail mailbox) error {
	ctx, cancel := context.WithTimeout(WithoutPatience(ctx), callTimeout)
	defer cancel()
	err := r.turns.suspects.try(ctx, s.uid, func(ctx context.Context) error {
		return r.turns.take(ctx, s, func() error {
			if err := r.move(ctx, s, mail); err != nil {
				return fmt.Errorf("reconcile %s: %w", s.describe(), err)
			}
			return nil
		})
	})
	switch {
	case err == nil && !mail.since.IsZero():
		r.meter.Reacted(r.store.Now().Sub(mail.since))
	case errors.Is(err, ErrNotFound):
		return nil // Not this database's. The sweep reports its objects.
	case isWaitingItsTurn(err): // The next poll asks again.
	case err != nil && !errors.Is(err, ErrConflict) && !errors.Is(err, context.Canceled):
		r.log.Warn().Err(err).Str("uid", s.uid).Msg("a reconcile failed, and will be repeated")
	}
	return err
}

// move loads the stream if need be.
func (r *reconciler) move(ctx context.Context, s *stream, mail mailbox) error {
	if len(mail.outcomes) == 0 && !r.lease.isAssigned(s.uid) {
		return nil // Its shard has gone to another replica since it was queued.
	}
	var head Head
	isCold := s.workflow == nil && s.cron == nil
	if isCold || mail.nudged {
		var err error
		head, err = readHead(ctx, r.store, s.uid)
		if err != nil {
			return err
		}
		s.known = head.Stream
		mail.nudges, mail.nudgedBy, mail.version = head.Nudges, head.NudgedBy, head.Version
		mail.due = mail.due || len(head.NudgedBy) > 0
	}
	if s.workflow != nil && mail.version > s.workflow.Version {
		if err := r.turns.catchUp(ctx, s); err != nil {
			return err
		}
	}
	if isCold {
		if head.Stream.Kind == events.KindLock {
			return r.locks.reconcile(ctx, lock.NameOf(head.Stream), mail)
		}
		if head.Stream.Kind == events.KindBinding {
			return r.bindings.reconcile(ctx, head)
		}
		if head.Stream.Kind == events.KindNotifier {
			r.notify(head.Stream)
			return nil
		}
		if head.Phase.Finished() && !mail.due && len(mail.outcomes) == 0 {
			return nil // Late news of a finished workflow's pods is not worth a load.
		}
		if err := r.turns.load(ctx, s, head.Stream); err != nil {
			return err
		}
	}
	if s.workflow != nil && s.workflow.Version == head.Version {
		s.wakeAt = head.WakeAt
	}
	verdict := r.turns.suspects.verdictOn(s.uid)
	switch {
	case s.cron != nil && s.cron.Live && verdict.reason != "":
		return r.crons.halt(ctx, s.cron, Head{Nudges: mail.nudges}, verdict.reason)
	case s.cron != nil:
		return r.crons.reconcile(ctx, s.cron)
	case s.workflow != nil:
		return r.workflows.reconcile(ctx, s, mail)
	}
	return nil
}

// halt records that a turn has panicked. It needs the turn.
func (r *reconciler) halt(ctx context.Context, s *stream, reason string) error {
	s.effects = effectLedger{}
	head, err := readHead(ctx, r.store, s.uid)
	if err != nil {
		return err
	}
	if err := r.turns.load(ctx, s, head.Stream); err != nil {
		return err
	}
	switch {
	case s.cron != nil:
		return r.crons.halt(ctx, s.cron, head, reason)
	case s.workflow != nil:
		return r.workflows.decide(ctx, s, mailbox{due: true}, workflow.Halt{Reason: reason})
	}
	return nil
}
