package workflow

import (
	"time"

	"github.com/wakeline/wakeline/events"
)

// toleratedLead is how far ahead of the clock a history may be, and wait for it.
const toleratedLead = 10 * time.Second

// checkClock notices that the last event is in the future, as after a jump of the clock that has been undone.
type checkClock struct{}

func (checkClock) decide(s *State) {
	if s.UpdatedAt.Sub(s.journal.now) > toleratedLead && s.Live && s.Halted == "" {
		s.journal.Emit(events.ClockWentBack{From: s.UpdatedAt})
	}
}

// restartWaits has each backoff and each timed suspension that began after now begin again, with its whole length.
func (s *State) restartWaits(now time.Time) {
	for _, n := range s.Nodes {
		switch {
		case n.Finished():
		case n.retry != nil && !n.retry.dueAt.IsZero() && n.retry.since.After(now):
			n.retry.since, n.retry.dueAt = now, now.Add(n.retry.dueAt.Sub(n.retry.since))
			s.schedule.touch(n)
		case n.suspension != nil && n.suspension.length != nil && n.suspension.resumeAt.After(now.Add(*n.suspension.length)):
			n.suspension.resumeAt = now.Add(*n.suspension.length)
			s.schedule.touch(n)
		}
	}
}
