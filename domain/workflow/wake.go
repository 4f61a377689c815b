package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/moment"
)

// haltedRetry is how often a halted stream is tried again.
const haltedRetry = 5 * time.Minute

// NextWake is when Decide must be called again even if nothing is heard. It is the zero time only if
// the workflow has finished and nothing is, or will be, owed.
func (s *State) NextWake(now time.Time) time.Time {
	var wake time.Time
	if s.Live {
		wake = s.ExpiresAt
	}
	// The outcome of an effect prompts a decision. This is for when it is lost with its process.
	if (!s.Finished() && s.Halted == "") || len(s.Owed(now, 1)) > 0 {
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
	if s.locks.hasUnsettled() || s.throttle.mayMove() && (s.schedule.agenda.Len() > 0 || s.throttle.canFeedStarved()) {
		return now
	}
	if !s.control.windingDown() && s.control.deadline.After(now) {
		wake = moment.Earliest(wake, s.control.deadline)
	}
	if s.pods.nextCheck().After(now) {
		wake = moment.Earliest(wake, s.pods.nextCheck())
	}
	return moment.Earliest(wake, s.schedule.timers.next(), s.hooks.poll.at)
}
