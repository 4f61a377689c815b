package controller

import (
	"context"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
)

// delays are the inputs that bring the history up to date on what slow calls hold up. It needs the stream's turn.
func (d *dispatcher) delays(s *stream, plan effectPlan, now time.Time) (inputs []workflow.Input) {
	delayed := s.workflow.DelayedKinds()
	waiting := plan.kindsWaiting(delayed, now)
	for _, kind := range waiting {
		reason := d.calls.reason(s.namespace, kind, now)
		if reason == "" && kind == workflow.EffectCreatePod {
			reason = d.podRate.reason()
		}
		inputs = append(inputs, workflow.Delayed{Kind: kind, Reason: reason})
	}
	for _, kind := range delayed {
		if !slices.Contains(waiting, kind) {
			inputs = append(inputs, workflow.Delayed{Kind: kind})
		}
	}
	return inputs
}

// carryOut follows the commit of a turn, which it needs: it queues first tries, and puts what has failed in line.
func (d *dispatcher) carryOut(s *stream, plan effectPlan, confirmedAt time.Time) {
	if len(plan.starts) == 0 && !d.lease.holds(s.uid) {
		s.effects.running = plan.running
		s.effects.forgetFailures()
		return
	}
	for _, effect := range s.effects.adopt(plan, s.workflow, confirmedAt) {
		waiting := s.effects.failed[effect]
		d.pacer.add(repeat{s.identity(), effect, waiting.dueAt}, cause{s.workflow.Obstacle(effect), waiting.wait})
	}
	for _, effect := range plan.starts {
		d.enqueue(&effectJob{stream: s, effect: effect, confirmedAt: confirmedAt, era: s.era})
	}
}

// repeat queues an effect whose turn in the pacer's line has come. No commit precedes it, so a failure that is no news
// costs the store one read.
func (d *dispatcher) repeat(next repeat, ended func(failed bool)) {
	job := &effectJob{stream: d.cache.acquire(next.stream), effect: next.effect, repeated: ended}
	job.place = placeOf(next.stream.Namespace, next.effect.Kind)
	d.executor.Go(job.place, func(ctx context.Context) {
		isTakenUp := d.takeUp(ctx, job, next)
		if isTakenUp {
			d.serve(ctx, job)
			return
		}
		d.cache.release(job.stream)
		ended(false)
	})
}

// takeUp marks a repeat as under way, unless it should no longer be made.
func (d *dispatcher) takeUp(ctx context.Context, job *effectJob, next repeat) (isTakenUp bool) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s, effect := job.stream, job.effect
	_ = d.turns.take(ctx, s, func() error { // Only a panic can fail it, and that is recorded.
		switch now := d.store.Now(); {
		case s.workflow == nil || !d.lease.holds(s.uid):
			s.effects.forgetFailures()
			d.queue.post(s.identity(), func(mail *mailbox) { mail.due = true })
		case !s.effects.awaits(next):
		case s.effects.isBusyWith(effect.Subject()) || !s.workflow.Owes(effect, now):
			s.effects.drop(effect)
		default:
			s.effects.repeat(effect, now)
			s.noteCreate(job)
			job.era, isTakenUp = s.era, true
		}
		return nil
	})
	return isTakenUp
}
