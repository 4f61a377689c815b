package cron

import (
	"fmt"
	"time"

	robfig "github.com/robfig/cron/v3"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const day = 24 * time.Hour

// dueOf is the earlier of what finish-within and finish-by give for a scheduled time, or zero.
func (s *State) dueOf(scheduled time.Time) events.Due {
	if !s.Manifest.HasDeadline() {
		return events.Due{}
	}
	within := spec.DueWithin(scheduled, s.Manifest.FinishWithin())
	text := s.Manifest.Metadata.Annotations[spec.AnnotationFinishBy]
	shown, err := spec.ParseFinishBy(text)
	if err != nil {
		return within
	}
	zone := s.zoneOf(scheduled)
	by := events.Due{At: nextShowing(shown, scheduled.In(zone)), Rule: fmt.Sprintf("finish-by: %s %s", text, zone)}
	return within.OrEarlier(by)
}

// zoneOf is that of the schedule which has the time, since each can name its own.
func (s *State) zoneOf(scheduled time.Time) *time.Location {
	for _, text := range s.Manifest.Spec.Schedules {
		schedule, _ := s.Manifest.Spec.ParseSchedule(text) // It was valid when it was stored.
		calendar, isCalendar := schedule.(*robfig.SpecSchedule)
		if isCalendar && calendar.Next(scheduled.Add(-time.Second)).Equal(scheduled) {
			return calendar.Location
		}
	}
	zone, err := time.LoadLocation(s.Manifest.Spec.Timezone)
	if err != nil {
		panic(err) // It was valid when it was stored.
	}
	return zone
}

// nextShowing is when the clocks of after's zone next show a time of day. If they show it twice that day, it is the
// first time that is after. If they skip it, it is when they jump.
func nextShowing(shown time.Duration, after time.Time) time.Time {
	// A reading is what the clocks show, written as if it were UTC.
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(after.Location()).Zone()
		return time.Duration(seconds) * time.Second
	}
	reading := after.UTC().Add(offsetAt(after))
	wanted := reading.Truncate(day).Add(shown)
	if !wanted.After(reading) {
		wanted = wanted.Add(day)
	}
	var first time.Time
	before, later := offsetAt(wanted.Add(-day)), offsetAt(wanted.Add(day))
	for _, offset := range []time.Duration{before, later} {
		if at := wanted.Add(-offset); offsetAt(at) == offset && at.After(after) {
			first = moment.Earliest(first, at)
		}
	}
	if first.IsZero() {
		first, _ = wanted.Add(-before).In(after.Location()).ZoneBounds()
	}
	return first.UTC()
}
