package controller

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
)

// ConfirmedFor is how long after a commit or a renewal of the lease a pod may be created without asking the store
// again. A step can run twice only if another controller creates, records and removes its pod within this time.
const ConfirmedFor = time.Second

// preparedAhead is how many of a namespace's waiting effects may hold their pods. The others hold only their names.
const preparedAhead = 256

var errSuperseded = errors.New("the workflow has moved on")

// dispatch needs the stream's turn. The action itself runs without it.
func (c *Controller) dispatch(s *stream, effect workflow.Effect, confirmedAt time.Time) {
	place := Place{Lane: effectLanes[effect.Traits().Queue], Namespace: s.namespace, Fresh: !s.workflow.HasHadPod()}
	var action workflow.Action
	var err error
	if c.Executor.Waiting(place.Lane, place.Namespace) < preparedAhead {
		action, err = c.prepare(s, effect, confirmedAt)
	}
	withdrawn := &atomic.Bool{}
	if effect.Kind == workflow.EffectCreatePod {
		if s.creates == nil {
			s.creates = map[workflow.Effect]*atomic.Bool{}
		}
		s.creates[effect] = withdrawn
	}
	c.acquire(s.identity())
	act := func(ctx context.Context) {
		defer c.release(s)
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if err == nil && (!c.stillWanted(ctx, s, effect, confirmedAt) || withdrawn.Load()) {
			err = errSuperseded
		}
		var done workflow.EffectDone
		if began := c.Store.Now(); err == nil {
			done, err = c.perform(ctx, action)
			c.Meter.Performed(effect.Kind, c.Store.Now().Sub(began), err)
		}
		c.report(s, effect, done, err)
	}
	c.Executor.Go(place, func(ctx context.Context) {
		if action == nil && err == nil {
			action, err = c.prepareLate(ctx, s, effect)
		}
		// Only the action shows that a pod needs its image looked up first.
		if _, looksUp := action.(workflow.ReadEntrypoint); looksUp {
			c.Executor.Go(Place{Lane: LaneImages, Namespace: place.Namespace, Fresh: place.Fresh}, act)
			return
		}
		act(ctx)
	})
}

func (c *Controller) prepare(s *stream, effect workflow.Effect, now time.Time) (workflow.Action, error) {
	action, err := s.workflow.Prepare(effect, c.Pods, now)
	if err != nil {
		return nil, &Refusal{Err: err, Final: true}
	}
	return action, nil
}

func (c *Controller) prepareLate(ctx context.Context, s *stream, effect workflow.Effect) (action workflow.Action, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = errSuperseded
	_ = c.takeTurn(ctx, s, func() error { // Only a panic can fail it, and that is recorded.
		if now := c.Store.Now(); s.workflow != nil && s.workflow.Owes(effect, now) {
			action, err = c.prepare(s, effect, now)
		}
		return nil
	})
	return action, err
}

// withdrawCreates comes before the commit that records a pod's UID. A create whose outcome was unknown may
// be waiting to be repeated, and would make the pod again if that has gone meanwhile.
func (s *stream) withdrawCreates(now time.Time) {
	for effect, withdrawn := range s.creates {
		if !s.workflow.Owes(effect, now) {
			withdrawn.Store(true)
			delete(s.creates, effect)
		}
	}
}

var effectLanes = map[workflow.WorkQueue]Lane{
	workflow.QueuePods: LanePods, workflow.QueueLookups: LaneLookups, workflow.QueueCleanUp: LaneCleanUp,
}

// stillWanted keeps a write that has waited in line from undoing what has been done meanwhile.
func (c *Controller) stillWanted(ctx context.Context, s *stream, effect workflow.Effect, confirmedAt time.Time) bool {
	switch {
	case !c.holds(s.uid):
		return false
	case !effect.Traits().MustBeTimely || c.Store.Now().Sub(confirmedAt) <= ConfirmedFor:
		return true
	case effect.Kind == workflow.EffectCreatePod && c.heldSince(s.uid, confirmedAt):
		return true // This replica's own decisions withdraw it.
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	head, err := c.head(ctx, s.uid)
	return err == nil && s.workflow != nil && s.workflow.Version == head.Version && s.workflow.Owes(effect, c.Store.Now())
}

func (c *Controller) report(s *stream, effect workflow.Effect, done workflow.EffectDone, err error) {
	done.Effect = effect
	ended := outcome{effect: effect, input: done, failed: err != nil}
	if errors.Is(err, errSuperseded) {
		ended.input = nil
	} else if err != nil {
		refusal, permanent := errors.AsType[*Refusal](err)
		ended.input = workflow.EffectFailed{Effect: effect, Error: errorText(err), Permanent: permanent, Final: permanent && refusal.Final}
	}
	c.post(s.identity(), func(mail *mailbox) {
		mail.outcomes, mail.since = append(mail.outcomes, ended), cmp.Or(mail.since, c.Store.Now())
	})
}

// errorText is fit to store, whatever a server has said.
func errorText(err error) string { return strings.ToValidUTF8(err.Error(), "\uFFFD") }
