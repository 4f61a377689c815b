package cron

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

const (
	// maxAwaitedTicks bounds another cron's ticks in one period. A day of minutes fits.
	maxAwaitedTicks = 1_500
	// namedRuns is how many of another cron's runs a released tick records.
	namedRuns = 3
)

// Awaited is another cron, as the ticks that wait for it see it. The caller makes one with Await, sets Runs, and then
// has it Recall the other's history, from the end back to UnrunSince.
type Awaited struct {
	// Runs has the status of those among RunUIDs that exist.
	Runs map[string]RunStatus

	name  string
	other *State
	// times has the other's scheduled times for each waiting tick, and outcomes what became of those without a run. Both
	// go by Unix time.
	times    map[int64][]time.Time
	outcomes map[int64]unrunOutcome
}

type unrunOutcome struct {
	reason string
	// isExcused says that its own `when` has skipped it.
	isExcused bool
}

// Await takes the live cron of a name, or nil if there is none.
func (s *State) Await(name string, other *State) *Awaited {
	a := &Awaited{name: name, other: other, times: map[int64][]time.Time{}, outcomes: map[int64]unrunOutcome{}}
	if other != nil && !other.Corrupt {
		for _, w := range s.unreleased() {
			a.times[w.ScheduledTime.Unix()] = other.timesFor(w)
		}
	}
	return a
}

// timesFor gives its scheduled times in the period of another cron's tick, or else its last before that. Those from
// before it existed count only for a backfill.
func (s *State) timesFor(w events.WaitingTick) (times []time.Time) {
	after := w.PeriodStart
	if !w.Backfill && s.CreatedAt.After(after) {
		after = s.CreatedAt
	}
	for t := s.TickAfter(after); moment.Reached(t, w.ScheduledTime) && len(times) <= maxAwaitedTicks; t = s.TickAfter(t) {
		times = append(times, t)
	}
	if len(times) > 0 {
		return times
	}
	if last := s.tickBefore(w.ScheduledTime.Add(time.Second)); !last.IsZero() {
		return []time.Time{last}
	}
	return nil
}

// tickBefore is the last scheduled time before t, or the zero time. Schedules only look ahead, so it searches.
func (s *State) tickBefore(t time.Time) time.Time {
	const longest = 5 * 366 * 24 * 60 * 60 // In seconds: a leap day's schedule has one within that.
	from := func(back int) time.Time { return s.TickAfter(t.Add(-time.Duration(back) * time.Second)) }
	back := sort.Search(longest, func(back int) bool { return moment.Reached(from(back), t.Add(-time.Nanosecond)) })
	if back == longest {
		return time.Time{}
	}
	return from(back)
}

func (a *Awaited) runOf(t time.Time) events.Run { return a.other.RunFor(events.Tick{ScheduledTime: t}) }

// RunUIDs are those of the runs that are waited for.
func (a *Awaited) RunUIDs() (uids []string) {
	for _, times := range a.times {
		for _, t := range times {
			uids = append(uids, a.runOf(t).UID)
		}
	}
	slices.Sort(uids)
	return slices.Compact(uids)
}

// UnrunSince is the first scheduled time that has passed without a run, or the zero time.
func (a *Awaited) UnrunSince() (first time.Time) {
	for _, times := range a.times {
		for _, t := range times {
			if _, ran := a.Runs[a.runOf(t).UID]; !ran && !a.isPending(t) {
				first = moment.Earliest(first, t)
			}
		}
	}
	return first
}

// Recall takes the other's events, the latest first.
func (a *Awaited) Recall(event events.Event) {
	note := func(tick events.Tick, outcome unrunOutcome) {
		if _, hasLater := a.outcomes[tick.ScheduledTime.Unix()]; !hasLater {
			a.outcomes[tick.ScheduledTime.Unix()] = outcome
		}
	}
	switch e := event.(type) {
	case events.CronTickSkipped:
		outcome := unrunOutcome{
			reason: "was skipped (" + expression.Abbreviate(e.Reason) + ")", isExcused: e.Cause == events.CauseWhenFalse,
		}
		if e.Waited {
			outcome.reason = "gave up its own wait" // Its reason would quote the next cron's, and so on.
		}
		note(e.Tick, outcome)
	case events.CronTickMissed:
		note(e.Tick, unrunOutcome{reason: "was missed"})
	case events.CronTickFailed:
		note(e.Tick, unrunOutcome{reason: "could not be submitted"})
	}
}

// isPending reports whether a time without a run may yet get one by itself.
func (a *Awaited) isPending(t time.Time) bool {
	isQueued := slices.ContainsFunc(a.other.Backlog, func(q Queued) bool { return q.Time.Equal(t) })
	return isQueued || a.other.placeOfWaiting(t) >= 0 || (a.other.ticking() && t.After(a.other.Cursor))
}

// lack is why a tick cannot be released. The zero value is none.
type lack struct {
	gravity gravity
	reason  string
}

type gravity int

const (
	passing gravity = iota + 1
	needsAction
	hopeless
)

// or gives the graver, and of two alike the first.
func (l lack) or(other lack) lack {
	if other.gravity > l.gravity {
		return other
	}
	return l
}

// judge gives the last few runs that have succeeded in a tick's period, and what is lacking.
func (a *Awaited) judge(w events.WaitingTick) (succeeded []events.Predecessor, worst lack) {
	times := a.times[w.ScheduledTime.Unix()]
	switch {
	case a.other == nil:
		return nil, lack{needsAction, "there is no cron " + a.name}
	case a.other.Corrupt:
		return nil, lack{needsAction, "the history of cron " + a.name + " cannot be read"}
	case len(times) == 0:
		return nil, lack{needsAction, "cron " + a.name + " has no scheduled time"}
	case len(times) > maxAwaitedTicks:
		return nil, lack{hopeless, fmt.Sprintf("cron %s has more than %d ticks in its period", a.name, maxAwaitedTicks)}
	}
	for _, t := range times {
		if run := a.runOf(t); a.Runs[run.UID].Phase == events.Succeeded {
			succeeded = append(succeeded, events.Predecessor{Run: run, Cron: a.name})
		} else {
			worst = worst.or(a.lackOf(t, run))
		}
	}
	return succeeded[max(0, len(succeeded)-namedRuns):], worst
}

func (a *Awaited) lackOf(t time.Time, run events.Run) lack {
	status, ran := a.Runs[run.UID]
	outcome, isKnown := a.outcomes[t.Unix()]
	tick := fmt.Sprintf("the tick of %s of cron %s", stamp(t), a.name)
	switch {
	case status.Phase.Finished() && status.Live:
		return lack{needsAction, fmt.Sprintf("run %s ended as %s; retry it", run.Name, status.Phase)}
	case status.Phase.Finished():
		return lack{needsAction, fmt.Sprintf("run %s ended as %s, and has been removed", run.Name, status.Phase)}
	case ran || a.isPending(t):
		return lack{passing, fmt.Sprintf("run %s has not finished", run.Name)}
	case outcome.isExcused:
		return lack{}
	case isKnown:
		return lack{needsAction, tick + " " + outcome.reason + "; backfill it"}
	}
	return lack{needsAction, tick + " has no run; backfill it"}
}

// CycleThrough gives the shortest way from a cron back to itself, both ends included, or nil. awaits has the crons that
// each waits for.
func CycleThrough(name string, awaits map[string][]string) []string {
	visited := map[string]bool{}
	for paths := [][]string{{name}}; len(paths) > 0; paths = paths[1:] {
		path := paths[0]
		for _, next := range awaits[path[len(path)-1]] {
			longer := append(slices.Clip(path), next)
			if next == name {
				return longer
			}
			if !visited[next] {
				visited[next], paths = true, append(paths, longer)
			}
		}
	}
	return nil
}
