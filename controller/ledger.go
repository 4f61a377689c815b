package controller

import (
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
)

const (
	// window bounds the effects of one kind that a workflow has under way, so that a large fan-out neither fills
	// memory with pods nor starves the other workflows.
	window = 64

	firstRetry   = 250 * time.Millisecond
	longestRetry = 10 * time.Second
)

// outcome is how an effect ended.
type outcome struct {
	effect workflow.Effect
	// input is nil if the effect was dropped before it began.
	input  workflow.Input
	failed bool
}

// effectLedger knows which of a workflow's effects are under way, and which wait to be tried again.
type effectLedger struct {
	// running holds each effect under its subject.
	running map[workflow.Subject]dispatched
	failed  map[workflow.Effect]backoff
	// reviewedAt is when the pacer was last seen to have all that the history says is failing.
	reviewedAt time.Time
}

type dispatched struct {
	effect workflow.Effect
	at     time.Time
}

type backoff struct {
	wait time.Duration
	// dueAt is set while the pacer has the effect. It tells that entry from one that an earlier ledger has left there.
	dueAt time.Time
}

func (b backoff) isInLine() bool { return !b.dueAt.IsZero() }

// effectPlan is what becomes of a ledger once a turn has been committed.
type effectPlan struct {
	ended   []outcome
	running map[workflow.Subject]dispatched
	// starts are the effects that get their first try.
	starts []workflow.Effect
}

// after is the plan of a turn that takes the outcomes, and starts nothing yet.
func (l *effectLedger) after(outcomes []outcome) effectPlan {
	plan := effectPlan{ended: outcomes, running: maps.Clone(l.running)}
	for _, ended := range outcomes {
		delete(plan.running, ended.effect.Subject())
	}
	return plan
}

// choose adds the owed effects that should start now. It passes over those that have failed, which are the pacer's.
func (l *effectLedger) choose(plan *effectPlan, state *workflow.State, now time.Time) {
	underWay := map[workflow.EffectKind]int{}
	for _, each := range plan.running {
		underWay[each.effect.Kind]++
	}
	for _, effect := range state.Untried(now, window) {
		_, busy := plan.running[effect.Subject()]
		if busy || underWay[effect.Kind] >= window || l.failed[effect].isInLine() || plan.hasFailed(effect) {
			continue
		}
		if plan.running == nil {
			plan.running = map[workflow.Subject]dispatched{}
		}
		plan.running[effect.Subject()] = dispatched{effect, now}
		underWay[effect.Kind]++
		plan.starts = append(plan.starts, effect)
	}
}

func (p *effectPlan) hasFailed(effect workflow.Effect) bool {
	return slices.ContainsFunc(p.ended, func(ended outcome) bool { return ended.failed && ended.effect == effect })
}

// adopt follows a plan's commit. It gives the effects that must be put in line, which it has marked so.
func (l *effectLedger) adopt(plan effectPlan, state *workflow.State, now time.Time) (repeats []workflow.Effect) {
	l.running = plan.running
	var failing []workflow.Effect
	for _, ended := range plan.ended {
		if ended.failed && state.Owes(ended.effect, now) {
			failing = append(failing, ended.effect)
		} else {
			delete(l.failed, ended.effect)
		}
	}
	// An effect may have failed under another process, or be owed again after a while.
	if state.FailureCount() <= window || now.Sub(l.reviewedAt).Abs() >= workflow.Beat {
		failing, l.reviewedAt = append(failing, state.Failing(now)...), now
	}
	for _, effect := range failing {
		other, busy := l.running[effect.Subject()]
		if l.failed[effect].isInLine() || other.effect == effect {
			continue
		}
		if busy {
			delete(l.failed, effect)
			continue
		}
		if l.failed == nil {
			l.failed = map[workflow.Effect]backoff{}
		}
		wait := min(longestRetry, max(firstRetry, 2*l.failed[effect].wait))
		l.failed[effect] = backoff{wait, now.Add(wait)}
		repeats = append(repeats, effect)
	}
	return repeats
}

// awaits reports whether the pacer's entry is this ledger's.
func (l *effectLedger) awaits(next repeat) bool { return l.failed[next.effect].dueAt.Equal(next.dueAt) }

func (l *effectLedger) isBusyWith(subject workflow.Subject) bool {
	_, busy := l.running[subject]
	return busy
}

// repeat marks an effect whose turn in line has come.
func (l *effectLedger) repeat(effect workflow.Effect, now time.Time) {
	if l.running == nil {
		l.running = map[workflow.Subject]dispatched{}
	}
	l.running[effect.Subject()] = dispatched{effect, now}
	l.failed[effect] = backoff{wait: l.failed[effect].wait}
}

// drop forgets an effect whose turn in line has come to nothing. The next review finds it, if it is owed by then.
func (l *effectLedger) drop(effect workflow.Effect) { delete(l.failed, effect) }

// forgetFailures leaves it to the next turn to put in line all that is failing.
func (l *effectLedger) forgetFailures() { l.failed, l.reviewedAt = nil, time.Time{} }

// kindsWaiting lists those of which an effect has been under way for long, or at all if it is among the delayed.
func (p *effectPlan) kindsWaiting(delayed []workflow.EffectKind, now time.Time) (kinds []workflow.EffectKind) {
	for _, each := range p.running {
		kind := each.effect.Kind
		if (now.Sub(each.at) >= longCall || slices.Contains(delayed, kind)) && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

func (l *effectLedger) isBackingOff() bool { return len(l.failed) > 0 }
