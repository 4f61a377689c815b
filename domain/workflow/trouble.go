package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
)

// Trouble is the one thing about a workflow that most needs somebody to look.
type Trouble struct {
	// Kind is one of those below, or the EffectKind that keeps failing.
	Kind    string    `json:"kind"`
	Subject string    `json:"subject,omitempty"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
}

// The kinds of trouble that are no effect's.
const (
	TroubleHalted      = "Halted"
	TroublePodWaiting  = "PodWaiting"
	TroubleUndelivered = "OutputsUndelivered"
)

// Trouble follows from the history alone, and is nil if all is well.
func (s *State) Trouble() *Trouble {
	if s.Halted != "" && !s.halt.abandoned {
		return &Trouble{Kind: TroubleHalted, Reason: s.Halted, Since: cmp.Or(s.halt.since, s.updatedAt)}
	}
	if failing := s.longestFailing(); failing != nil {
		return failing
	}
	if c := &s.collection; c.failures > 0 && s.Finished() {
		return &Trouble{Kind: string(EffectCollectArtifacts), Reason: expression.Abbreviate(s.CollectionProblem), Since: s.FinishedAt}
	}
	if s.undeliveredPods.len() > 0 && s.Halted == "" {
		p := s.undeliveredPods.first()
		return &Trouble{Kind: TroubleUndelivered, Subject: p.Name, Reason: expression.Abbreviate(p.undelivered.cause), Since: p.undelivered.since}
	}
	if s.waitingPods.len() > 0 && s.Halted == "" {
		p := s.waitingPods.first()
		return &Trouble{Kind: TroublePodWaiting, Subject: p.Name, Reason: expression.Abbreviate(p.node.Message), Since: p.waitingSince}
	}
	return nil
}

func (s *State) longestFailing() (worst *Trouble) {
	for effect, failed := range s.failures {
		if !s.stillNeeds(effect) {
			continue
		}
		found := &Trouble{Kind: string(effect.Kind), Subject: expression.Abbreviate(effect.Target), Reason: expression.Abbreviate(failed.message), Since: failed.since}
		if worst == nil || cmp.Or(found.Since.Compare(worst.Since), cmp.Compare(found.Kind, worst.Kind), cmp.Compare(found.Subject, worst.Subject), cmp.Compare(found.Reason, worst.Reason)) < 0 {
			worst = found
		}
	}
	return worst
}

// stillNeeds is Owes, less what only one process knows.
func (s *State) stillNeeds(effect Effect) bool {
	if rule, isPolled := rulesByKind[effect.Kind].(polled); isPolled {
		return rule.needed(s)
	}
	return s.Owes(effect, s.updatedAt)
}
