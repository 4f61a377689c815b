package lock

import (
	"time"

	"github.com/wakeline/wakeline/domain/moment"
)

// Beat is how often a lock that is in use reads a limit that is set outside the database.
const Beat = 15 * time.Second

// NextWake is when the lock must be reconciled, or the zero time if it is idle.
func (s *State) NextWake(now time.Time) time.Time {
	switch {
	case s.Idle():
		return time.Time{}
	case s.Name().Type == ConfigMap && s.Reading == nil:
		return now
	}
	return moment.NextSafetyBeat(s.Stream.UID, now)
}

// NextReading is when its limit is to be read again, or the zero time if that cannot change unseen.
func (s *State) NextReading(now time.Time) time.Time {
	if kind := s.Name().Type; s.Idle() || (kind != ConfigMap && kind != Parallelism) {
		return time.Time{}
	}
	return now.Add(Beat)
}
