package workflow

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
)

// haltedRetry is how often a halted stream is tried again.
const haltedRetry = 5 * time.Minute

// NextWake is when Decide must be called again even if nothing is heard. It is the zero time only if
// the workflow has finished and nothing is, or will be, owed.
func (s *State) NextWake(now time.Time) time.Time {
	wake := lateAt(s.facts)
	if s.Live {
		wake = moment.Earliest(wake, s.ExpiresAt)
	}
	if !s.Finished() && s.Halted == "" {
		wake = moment.Earliest(wake, moment.NextSafetyBeat(s.Stream.UID, now))
	}
	// The outcome of an effect prompts a decision. This is for when it is lost with its process.
	if slices.ContainsFunc(s.Owed(now, 1), Effect.NeedsCommit) {
		wake = moment.Earliest(wake, now.Add(Beat))
	}
	if s.Halted != "" {
		if !s.halt.abandoned {
			wake = moment.Earliest(wake, now.Add(haltedRetry))
		}
		return wake
	}
	if s.cleanup.toDelete.Len() > 0 && s.cleanup.toDelete.First().deleteAt.After(now) {
		wake = moment.Earliest(wake, s.cleanup.toDelete.First().deleteAt)
	}
	if s.logs.toSave.Len() > 0 && s.logs.toSave.First().saveAt.After(now) {
		wake = moment.Earliest(wake, s.logs.toSave.First().saveAt)
	}
	if next := s.collection.nextPoll(); next.After(now) {
		wake = moment.Earliest(wake, next)
	}
	if s.Finished() {
		return wake
	}
	if len(s.costs.postponed) > 0 {
		return now
	}
	if s.locks.hasUnsettled() || s.throttle.mayMove() && (s.schedule.agenda.Len() > 0 || s.throttle.canFeedStarved()) {
		return now
	}
	if !s.control.windingDown() && s.control.deadline.After(now) {
		wake = moment.Earliest(wake, s.control.deadline)
	}
	return moment.Earliest(wake, s.schedule.timers.next())
}

// NextReminder is when Decide should be called for what usually comes to nothing: the check of the live pods, and hooks
// that read the clock. It need not be stored, provided that whoever takes the workflow over calls Decide at once. It is
// the zero time if there is no such thing.
func (s *State) NextReminder(now time.Time) time.Time {
	if s.Finished() || s.Halted != "" {
		return time.Time{}
	}
	check := s.pods.nextCheck()
	if moment.Reached(check, now) {
		check = now.Add(Beat) // It is owed, and its outcome prompts a decision.
	}
	return moment.Earliest(check, s.hooks.poll.at)
}

// NeedsCommit is false for the check of pods. That changes nothing, and NextReminder sees that it is made.
func (e Effect) NeedsCommit() bool { return e.Kind != EffectCheckPods }
