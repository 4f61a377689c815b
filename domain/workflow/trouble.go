package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
)

// Trouble is the one thing about a workflow that most needs somebody to look.
type Trouble struct {
	// Kind is one of those below, or the TaskKind that keeps failing.
	Kind    string    `json:"kind"`
	Subject string    `json:"subject,omitempty"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
}

// The kinds of trouble that are no task's.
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
		return &Trouble{Kind: string(TaskCollectArtifacts), Reason: expression.Abbreviate(s.CollectionProblem), Since: s.FinishedAt}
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
	for task, failed := range s.failures {
		if !s.stillNeeds(task) {
			continue
		}
		found := &Trouble{Kind: string(task.Kind), Subject: expression.Abbreviate(task.Target), Reason: expression.Abbreviate(failed.message), Since: failed.since}
		if worst == nil || cmp.Or(found.Since.Compare(worst.Since), cmp.Compare(found.Kind, worst.Kind), cmp.Compare(found.Subject, worst.Subject), cmp.Compare(found.Reason, worst.Reason)) < 0 {
			worst = found
		}
	}
	return worst
}

// stillNeeds is Owes, less what only one process knows.
func (s *State) stillNeeds(task Task) bool {
	switch task.Kind {
	case TaskCheckPods:
		return s.livePods.len() > 0
	case TaskCollectArtifacts:
		return s.Collecting()
	}
	return s.Owes(task, s.updatedAt)
}
