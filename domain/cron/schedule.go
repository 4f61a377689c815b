package cron

import (
	"time"

	robfig "github.com/robfig/cron/v3"

	"github.com/wakeline/wakeline/domain/moment"
)

// TickAfter is the first scheduled time after t, of any of the schedules, or the zero time.
func (s *State) TickAfter(t time.Time) (next time.Time) {
	for _, text := range s.Manifest.Spec.Schedules {
		schedule, err := s.Manifest.Spec.ParseSchedule(text)
		if err != nil {
			panic(err) // It was valid when it was stored.
		}
		if every, isInterval := schedule.(robfig.ConstantDelaySchedule); isInterval {
			next = moment.Earliest(next, nextInterval(s.Origin.Truncate(time.Second), every.Delay, t))
		} else {
			next = moment.Earliest(next, schedule.Next(t))
		}
	}
	return next.UTC()
}

// nextInterval counts @every from a fixed origin, so that neither a restart nor another schedule shifts it.
func nextInterval(origin time.Time, interval time.Duration, after time.Time) time.Time {
	next := origin.Add(after.Sub(origin) / interval * interval)
	if next.After(after) {
		return next
	}
	return next.Add(interval)
}

// nextTick is the first scheduled time that has not been dealt with, or the zero time if none is coming.
func (s *State) nextTick() time.Time {
	if !s.ticking() {
		return time.Time{}
	}
	return s.TickAfter(s.Cursor)
}

func (s *State) ticking() bool {
	return s.Live && !s.Corrupt && s.SuspendedAt.IsZero() && s.Stopped == ""
}

// HasDueTick reports whether a scheduled time has passed that has not been dealt with.
func (s *State) HasDueTick(now time.Time) bool {
	return moment.Reached(moment.Earliest(s.nextTick(), s.nextWithheld()), now)
}
