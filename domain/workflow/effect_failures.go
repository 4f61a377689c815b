package workflow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// effectFailures has the last error of each effect that has failed and not recovered, and the kinds that are delayed.
type effectFailures struct {
	byEffect map[Effect]failure
	// oldestFirst has the same effects, of which creates are of pods.
	oldestFirst ordered.Set[Effect]
	creates     int
	delays      map[EffectKind]failure
}

// failure is the last error of an effect that is still owed, or the reason for a delay.
type failure struct {
	message string
	since   time.Time
}

func (ef *effectFailures) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.EffectFailed:
		effect := Effect{EffectKind(e.Effect), e.Target}
		if effect.Kind == EffectCreatePod && !ef.has(effect) {
			ef.creates++
		}
		ef.byEffect[effect] = failure{message: e.Error, since: cmp.Or(ef.byEffect[effect].since, at)}
		ef.oldestFirst.Add(effect)
	case events.EffectRecovered:
		ef.forget(Effect{EffectKind(e.Effect), e.Target})
	case events.WorkflowRetried:
		// A new pod may have an old one's name.
		for effect := range ef.oldestFirst.All() {
			if effect.Kind == EffectCreatePod {
				ef.forget(effect)
			}
		}
	case events.EffectsDelayed:
		if ef.delays == nil {
			ef.delays = map[EffectKind]failure{}
		}
		kind := EffectKind(e.Effect)
		ef.delays[kind] = failure{message: e.Reason, since: cmp.Or(ef.delays[kind].since, at)}
	case events.EffectsResumed:
		delete(ef.delays, EffectKind(e.Effect))
	}
}

func (ef *effectFailures) has(effect Effect) bool { return ef.oldestFirst.Has(effect) }

func (ef *effectFailures) forget(effect Effect) {
	if effect.Kind == EffectCreatePod && ef.has(effect) {
		ef.creates--
	}
	delete(ef.byEffect, effect)
	ef.oldestFirst.Remove(effect)
}

// Untried is Owed without the effects that have failed, which stand in the way of no other. It gives at least limit of
// each kind, if there are that many.
func (s *State) Untried(now time.Time, limit int) []Effect {
	// Pods that could not be created come last by themselves, so any number of them costs nothing here.
	passedOver := len(s.failures.byEffect) - s.failures.creates
	return slices.DeleteFunc(s.Owed(now, limit+passedOver), s.failures.has)
}

// FailureCount bounds what Failing gives, and so what that costs.
func (s *State) FailureCount() int { return len(s.failures.byEffect) }

// Failing lists the effects that are owed and have failed, the oldest first.
func (s *State) Failing(now time.Time) (effects []Effect) {
	for effect := range s.failures.oldestFirst.All() {
		if s.Owes(effect, now) {
			effects = append(effects, effect)
		}
	}
	return effects
}

// Obstacle is the same for the effects that have failed for one cause, and is empty for one that has not failed.
func (s *State) Obstacle(effect Effect) string {
	// What a quota has left changes from one answer to the next, and what was asked of it does not.
	obstacle, _, _ := strings.Cut(effect.Unnamed(s.failures.byEffect[effect].message), ", used: ")
	return obstacle
}

// Unnamed gives an error of the effect's without the name of its target.
func (e Effect) Unnamed(message string) string {
	if e.Target == "" {
		return message
	}
	return strings.ReplaceAll(message, e.Target, "…")
}

// Delayed says why the effects of a kind are held up. Without a Reason, it says that they no longer are.
type Delayed struct {
	Kind   EffectKind `json:"kind"`
	Reason string     `json:"reason,omitzero"`
}

func (i Delayed) decide(s *State) {
	delay, wasDelayed := s.failures.delays[i.Kind]
	switch {
	case i.Reason == "" && wasDelayed:
		s.journal.Emit(events.EffectsResumed{Effect: string(i.Kind)})
	case i.Reason != "" && !sameTrouble(delay.message, i.Reason):
		s.journal.Emit(events.EffectsDelayed{Effect: string(i.Kind), Reason: i.Reason})
	}
}

// DelayedKinds lists those that the history says are held up.
func (s *State) DelayedKinds() (kinds []EffectKind) {
	for kind := range s.failures.delays {
		kinds = append(kinds, kind)
	}
	slices.Sort(kinds)
	return kinds
}
