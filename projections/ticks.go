package projections

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
)

// TickOutcome is what became of a scheduled time.
type TickOutcome string

// The outcomes. A tick that ran has its run's phase too. One that is suspended stands for all of a suspension's.
const (
	TickRan       TickOutcome = "Ran"
	TickSkipped   TickOutcome = "Skipped"
	TickMissed    TickOutcome = "Missed"
	TickFailed    TickOutcome = "Not submitted"
	TickQueued    TickOutcome = "Queued"
	TickWaiting   TickOutcome = "Waiting"
	TickSuspended TickOutcome = "Suspended"
)

// Tick is one scheduled time of a cron.
type Tick struct {
	events.Tick
	Outcome TickOutcome  `json:"outcome"`
	Reason  string       `json:"reason,omitempty"`
	Run     events.Run   `json:"run,omitzero"`
	Phase   events.Phase `json:"phase,omitempty"`
	Began   time.Time    `json:"began,omitzero"`
	Ended   time.Time    `json:"ended,omitzero"`
}

// RecentTicks are a cron's latest scheduled times, the earliest first, however many earlier ones have been backfilled since.
type RecentTicks struct {
	Ticks []Tick `json:"ticks"`
	// Backfill is the last, if it came after the earliest of them.
	Backfill *BackfillProgress `json:"backfill,omitempty"`
}

// BackfillProgress counts what has become of a backfill's ticks.
type BackfillProgress struct {
	At    time.Time `json:"at"`
	Actor string    `json:"actor"`
	Ticks int       `json:"ticks"`
	// Failed are among those that Ran. Reason is that of the last one to be Skipped.
	Ran     int    `json:"ran"`
	Failed  int    `json:"failed"`
	Skipped int    `json:"skipped"`
	Reason  string `json:"reason,omitempty"`
}

func (b BackfillProgress) String() string {
	text := fmt.Sprintf("%d of its %d ticks have had a run, of which %d failed", b.Ran, b.Ticks, b.Failed)
	if b.Skipped > 0 {
		text += fmt.Sprintf("; %d started nothing, the last because %s", b.Skipped, b.Reason)
	}
	return text
}

// CountScheduledTicks counts the times that the schedule itself has brought.
func CountScheduledTicks(history []events.Record) int {
	times := map[int64]bool{}
	for _, record := range history {
		if tick := tickIn(record); tick != nil && !tick.FromBacklog {
			times[tick.ScheduledTime.UnixNano()] = true
		}
	}
	return len(times)
}

// tickIn gives nil for an event that settles no tick.
func tickIn(record events.Record) *Tick {
	switch e := record.Event.(type) {
	case events.CronTickFired:
		return &Tick{Tick: e.Tick, Outcome: TickRan, Run: e.Run, Phase: events.Running, Began: record.Time}
	case events.CronTickSkipped:
		return &Tick{Tick: e.Tick, Outcome: TickSkipped, Reason: e.Reason}
	case events.CronTickMissed:
		return &Tick{Tick: e.Tick, Outcome: TickMissed, Reason: e.Reason}
	case events.CronTickFailed:
		return &Tick{Tick: e.Tick, Outcome: TickFailed, Reason: e.Error}
	case events.CronTickQueued:
		return &Tick{Tick: e.Tick, Outcome: TickQueued, Reason: e.Reason}
	case events.CronTickBlocked:
		return &Tick{Tick: e.Tick, Outcome: TickWaiting, Reason: e.Reason}
	case events.CronTickReleased:
		return &Tick{Tick: e.Tick, Outcome: TickWaiting, Reason: "concurrencyPolicy leaves no room yet"}
	case events.CronTickWithheld:
		return &Tick{Tick: e.Tick, Outcome: TickSkipped, Reason: cron.ReasonSuspended}
	}
	return nil
}

// tickFold gathers ticks from the end of a cron's history.
type tickFold struct {
	byTime map[int64]*Tick
	byRun  map[events.Run]*Tick
	// suspensions have no end while they last.
	suspensions []suspension
	backfill    *events.Record
}

type suspension struct {
	from, to time.Time
	actor    string
}

// RecentTicksOf takes the cron as it is now, and the end of its history.
func RecentTicksOf(s *cron.State, history []events.Record, limit int, now time.Time) RecentTicks {
	fold := tickFold{byTime: map[int64]*Tick{}, byRun: map[events.Run]*Tick{}}
	for _, record := range history {
		fold.apply(record)
	}
	if s.Manifest != nil && !s.Corrupt {
		for _, suspended := range fold.suspensions {
			fold.addSuspension(s, suspended, now)
		}
	}
	recent := RecentTicks{Ticks: []Tick{}, Backfill: fold.progress()}
	times := slices.Sorted(maps.Keys(fold.byTime))
	for _, at := range times[max(0, len(times)-limit):] {
		recent.Ticks = append(recent.Ticks, *fold.byTime[at])
	}
	return recent
}

func (f *tickFold) apply(record events.Record) {
	if tick := tickIn(record); tick != nil {
		f.note(tick)
	}
	switch e := record.Event.(type) {
	case events.CronTickLate:
		if tick := f.byTime[e.ScheduledTime.UnixNano()]; tick != nil {
			tick.Reason = "late: " + tick.Reason
		}
	case events.CronRunFinished:
		if tick := f.byRun[e.Run]; tick != nil {
			tick.Phase, tick.Ended = e.Phase, e.FinishedAt
		}
	case events.CronRunRetried:
		if tick := f.byRun[e.Run]; tick != nil {
			tick.Phase, tick.Began, tick.Ended = events.Running, record.Time, time.Time{}
		}
	case events.CronBackfillRequested:
		f.backfill = &record
	case events.CronSuspended:
		f.setSuspended(true, record)
	case events.CronResumed, events.CronDeleted:
		f.setSuspended(false, record)
	case events.CronCreated:
		f.setSuspended(saysSuspend(e.Manifest), record)
	case events.CronUpdated:
		f.setSuspended(saysSuspend(e.Manifest), record)
	}
}

func saysSuspend(manifest json.RawMessage) bool {
	var read struct {
		Spec struct {
			Suspend bool `json:"suspend"`
		} `json:"spec"`
	}
	_ = json.Unmarshal(manifest, &read) // One that cannot be read has halted its cron.
	return read.Spec.Suspend
}

// note keeps what a time has had, or is waiting for, from a backfill that skips it.
func (f *tickFold) note(tick *Tick) {
	at := tick.ScheduledTime.UnixNano()
	if earlier := f.byTime[at]; earlier != nil && tick.Outcome == TickSkipped {
		if earlier.Outcome == TickRan || (earlier.Outcome == TickWaiting && !tick.Waited) {
			return
		}
	}
	f.byTime[at] = tick
	if tick.Outcome == TickRan {
		f.byRun[tick.Run] = tick
	}
}

func (f *tickFold) setSuspended(suspended bool, record events.Record) {
	last := len(f.suspensions) - 1
	switch wasSuspended := last >= 0 && f.suspensions[last].to.IsZero(); {
	case suspended && !wasSuspended:
		f.suspensions = append(f.suspensions, suspension{from: record.Time, actor: record.Actor})
	case !suspended && wasSuspended:
		f.suspensions[last].to = record.Time
	}
}

// addSuspension gives one tick for all the times of today's schedule that it has cost, and that no backfill has made up for.
func (f *tickFold) addSuspension(s *cron.State, suspended suspension, now time.Time) {
	const mostCounted = 1_000
	until := suspended.to
	if until.IsZero() {
		until = now
	}
	var lost []time.Time
	for at := s.TickAfter(suspended.from); !at.IsZero() && !at.After(until) && len(lost) < mostCounted; at = s.TickAfter(at) {
		if f.byTime[at.UnixNano()] == nil {
			lost = append(lost, at)
		}
	}
	if len(lost) == 0 {
		return
	}
	reason := fmt.Sprintf("%s suspended the cron, and this tick had no run", suspended.actor)
	if len(lost) == mostCounted {
		reason += fmt.Sprintf(", nor had %d or more after it", len(lost)-1)
	} else if len(lost) > 1 {
		reason += fmt.Sprintf(", nor had %d after it, up to %s", len(lost)-1, lost[len(lost)-1].Format(time.RFC3339))
	}
	f.byTime[lost[0].UnixNano()] = &Tick{Tick: events.Tick{ScheduledTime: lost[0]}, Outcome: TickSuspended, Reason: reason}
}

func (f *tickFold) progress() *BackfillProgress {
	if f.backfill == nil {
		return nil
	}
	times := f.backfill.Event.(events.CronBackfillRequested).Times
	progress := &BackfillProgress{At: f.backfill.Time, Actor: f.backfill.Actor, Ticks: len(times)}
	for _, at := range times {
		switch tick := f.byTime[at.UnixNano()]; {
		case tick == nil || !tick.FromBacklog:
		case tick.Outcome == TickSkipped || tick.Outcome == TickFailed:
			progress.Skipped, progress.Reason = progress.Skipped+1, tick.Reason
		case tick.Phase.Unsuccessful():
			progress.Ran, progress.Failed = progress.Ran+1, progress.Failed+1
		case tick.Outcome == TickRan:
			progress.Ran++
		}
	}
	return progress
}

// NextTicks gives a cron's next times, unless it is suspended, stopped or halted.
func NextTicks(s *cron.State, now time.Time, count int) (times []time.Time) {
	if !s.Live || s.Halted != "" || s.Stopped != "" || !s.SuspendedAt.IsZero() {
		return nil
	}
	for next := s.TickAfter(now); !next.IsZero() && len(times) < count; next = s.TickAfter(next) {
		times = append(times, next)
	}
	return times
}

// CronSummary is how a cron stands, beside what its status says.
type CronSummary struct {
	RecentTicks
	Next []time.Time `json:"next,omitempty"`
	// Queued counts the ticks in its backlog.
	Queued      int       `json:"queued,omitempty"`
	Stopped     string    `json:"stopped,omitempty"`
	SuspendedAt time.Time `json:"suspendedAt,omitzero"`
}
