package controller

import (
	"maps"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/workflow"
)

const (
	// window bounds the effects of one kind that a workflow has under way or backing off, so that a large
	// fan-out neither fills memory with pods nor starves the other workflows.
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
	running map[workflow.Subject]workflow.Effect
	backoff map[workflow.Effect]backoff
}

type backoff struct {
	wait  time.Duration
	until time.Time
}

// after is the ledger as it will be once the outcomes are committed.
func (l effectLedger) after(outcomes []outcome, now time.Time) effectLedger {
	next := effectLedger{running: maps.Clone(l.running), backoff: maps.Clone(l.backoff)}
	for _, ended := range outcomes {
		delete(next.running, ended.effect.Subject())
		if !ended.failed {
			delete(next.backoff, ended.effect)
			continue
		}
		if next.backoff == nil {
			next.backoff = map[workflow.Effect]backoff{}
		}
		wait := min(longestRetry, max(firstRetry, 2*next.backoff[ended.effect].wait))
		next.backoff[ended.effect] = backoff{wait, now.Add(wait)}
	}
	return next
}

// choose marks and returns the owed effects that should start now.
func (l *effectLedger) choose(state *workflow.State, now time.Time) (effects []workflow.Effect) {
	maps.DeleteFunc(l.backoff, func(effect workflow.Effect, _ backoff) bool { return !state.Owes(effect, now) })
	underWay := map[workflow.EffectKind]int{}
	for _, effect := range l.running {
		underWay[effect.Kind]++
	}
	for _, effect := range state.Owed(now, window) {
		_, busy := l.running[effect.Subject()]
		if busy || l.backoff[effect].until.After(now) || underWay[effect.Kind] >= window {
			continue
		}
		if l.running == nil {
			l.running = map[workflow.Subject]workflow.Effect{}
		}
		l.running[effect.Subject()] = effect
		underWay[effect.Kind]++
		effects = append(effects, effect)
	}
	return effects
}

func (l effectLedger) nextRetry(now time.Time) (next time.Time) {
	for _, waiting := range l.backoff {
		if waiting.until.After(now) {
			next = moment.Earliest(next, waiting.until)
		}
	}
	return next
}

func (l effectLedger) isBackingOff() bool { return len(l.backoff) > 0 }
