package workflow

import (
	"cmp"
	"slices"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/expression"
)

// Trouble follows from the history alone, and is nil if all is well.
func (s *State) Trouble() *explain.Trouble {
	if s.Halted != "" && !s.halt.abandoned {
		return &explain.Trouble{Kind: explain.TroubleHalted, Reason: s.Halted, Since: cmp.Or(s.halt.since, s.UpdatedAt)}
	}
	if failing := s.longestFailing(); failing != nil {
		return failing
	}
	if delayed := s.firstDelayed(); delayed != nil {
		return delayed
	}
	if c := &s.collection; c.failures > 0 && s.Finished() {
		return &explain.Trouble{
			Kind: string(EffectCollectArtifacts), Reason: expression.Abbreviate(s.CollectionProblem),
			Since: s.FinishedAt,
		}
	}
	if s.pods.undelivered.Len() > 0 && s.Halted == "" {
		p := s.pods.undelivered.First()
		return &explain.Trouble{
			Kind: explain.TroubleUndelivered, Subject: p.Name, Reason: expression.Abbreviate(p.undelivered.cause),
			Since: p.undelivered.since,
		}
	}
	if s.pods.waiting.Len() > 0 && s.Halted == "" {
		p := s.pods.waiting.First()
		return &explain.Trouble{
			Kind: explain.TroublePodWaiting, Subject: p.Name, Reason: expression.Abbreviate(p.node.Message),
			Since: p.waitingSince,
		}
	}
	return s.futility.trouble()
}

func (s *State) longestFailing() (worst *explain.Trouble) {
	for effect := range s.failures.oldestFirst.All() {
		failed := s.failures.byEffect[effect]
		if worst != nil && failed.since.After(worst.Since) {
			break
		}
		if !s.stillNeeds(effect) {
			continue
		}
		found := &explain.Trouble{
			Kind: string(effect.Kind), Subject: expression.Abbreviate(effect.Target),
			Reason: expression.Abbreviate(failed.message), Since: failed.since,
		}
		if worst == nil || compareTrouble(found, worst) < 0 {
			worst = found
		}
	}
	return worst
}

func (s *State) firstDelayed() *explain.Trouble {
	for _, kind := range s.DelayedKinds() {
		if delay := s.failures.delays[kind]; s.stillNeedsAny(kind) {
			return &explain.Trouble{Kind: string(kind), Reason: expression.Abbreviate(delay.message), Since: delay.since}
		}
	}
	return nil
}

func (s *State) stillNeedsAny(kind EffectKind) bool {
	if rule, isPolled := rulesByKind[kind].(polled); isPolled {
		return rule.needed(s)
	}
	return slices.ContainsFunc(s.Owed(s.UpdatedAt, 1), func(owed Effect) bool { return owed.Kind == kind })
}

// stillNeeds is Owes, less what only one process knows.
func (s *State) stillNeeds(effect Effect) bool {
	if rule, isPolled := rulesByKind[effect.Kind].(polled); isPolled {
		return rule.needed(s)
	}
	return s.Owes(effect, s.UpdatedAt)
}

// compareTrouble puts the older first, and leaves no tie.
func compareTrouble(a, b *explain.Trouble) int {
	return cmp.Or(
		a.Since.Compare(b.Since), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Reason, b.Reason),
	)
}
