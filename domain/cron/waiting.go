package cron

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A tick that would start a run waits first, if its cron names others. While IsWaiting, the caller reads those and hands
// them to Release. Due then names a released tick like any other.

// maxWaiting bounds the ticks that wait at once, since each is looked at whenever one of the other crons moves.
const maxWaiting = 50

// Awaits gives the names of the crons that its ticks wait for.
func (s *State) Awaits() []string {
	if !s.Live || s.Corrupt || s.Manifest == nil {
		return nil
	}
	return s.Manifest.AwaitedCrons()
}

// IsWaiting reports whether Release has a tick to judge.
func (s *State) IsWaiting() bool { return len(s.unreleased()) > 0 }

func (s *State) unreleased() []events.WaitingTick {
	return slices.DeleteFunc(slices.Clone(s.Waiting), func(w events.WaitingTick) bool { return w.Released || s.Corrupt })
}

func (s *State) placeOfWaiting(scheduled time.Time) int {
	return slices.IndexFunc(s.Waiting, func(w events.WaitingTick) bool { return w.ScheduledTime.Equal(scheduled) })
}

// judgeWaiting gives the event of a tick that nothing else holds back, or nil if it should run now.
func (s *State) judgeWaiting(tick events.Tick, isBackfill bool) events.Event {
	switch names := s.Awaits(); {
	case s.placeOfWaiting(tick.ScheduledTime) >= 0:
		return events.CronTickSkipped{Tick: tick, Reason: "this time is waiting for other crons already", Cause: events.CauseWaitFailed}
	case len(names) == 0:
		return nil
	case len(s.Waiting) >= maxWaiting:
		reason := fmt.Sprintf("%d earlier ticks are still waiting for other crons, and no more can", maxWaiting)
		return events.CronTickSkipped{Tick: tick, Reason: reason, Cause: events.CauseWaitFailed}
	default:
		return events.CronTickWaiting{Tick: tick, For: names, PeriodStart: s.tickBefore(tick.ScheduledTime), Backfill: isBackfill}
	}
}

// timeoutOf is the cron's own, or else the length of the tick's period, up to a day.
func (s *State) timeoutOf(w events.WaitingTick) time.Duration {
	if timeout := s.Manifest.WaitTimeout(); timeout > 0 {
		return timeout
	}
	return min(day, w.ScheduledTime.Sub(w.PeriodStart))
}

func (s *State) nextTimeout() (first time.Time) {
	for _, w := range s.unreleased() {
		first = moment.Earliest(first, w.Since.Add(s.timeoutOf(w)))
	}
	return first
}

// Sighting is what the caller has read for the ticks that wait.
type Sighting struct {
	// Cycle leads from the cron back to itself, if it waits for itself through others. Awaited is then not needed.
	Cycle   []string
	Awaited []*Awaited
	// Own has the status of those among WaitingRunUIDs that exist.
	Own map[string]RunStatus
}

// WaitingRunUIDs are those that the waiting ticks' runs will have. A backfill may name a time that has had its run.
func (s *State) WaitingRunUIDs() (uids []string) {
	for _, w := range s.unreleased() {
		uids = append(uids, s.RunFor(w.Tick).UID)
	}
	return uids
}

// Release applies and returns what follows for the waiting ticks: each may be released, give up, or say what it lacks.
func (s *State) Release(now time.Time, seen Sighting) []events.Record {
	journal := events.NewJournal(s.Version, now, s.Apply)
	for _, w := range s.unreleased() {
		if outcome := s.judgeRelease(w, seen, now); outcome != nil {
			journal.EmitAs(s.Actor(), outcome)
		}
	}
	return journal.Records
}

func (s *State) judgeRelease(w events.WaitingTick, seen Sighting, now time.Time) events.Event {
	if _, ran := seen.Own[s.RunFor(w.Tick).UID]; ran {
		return s.skipAsRun(w.Tick)
	}
	if len(seen.Cycle) > 0 {
		reason := "it would wait in a cycle of crons: " + strings.Join(seen.Cycle, " -> ")
		return events.CronTickSkipped{Tick: w.Tick, Reason: reason, Cause: events.CauseCycle}
	}
	var runs []events.Predecessor
	var worst lack
	for _, awaited := range seen.Awaited {
		succeeded, lacking := awaited.judge(w)
		runs, worst = append(runs, succeeded...), worst.or(lacking)
	}
	if !w.Backfill && !s.ticking() {
		worst = worst.or(lack{passing, "this cron is suspended or stopped"})
	}
	switch isTrouble := worst.gravity == needsAction; {
	case worst.gravity == 0:
		return events.CronTickReleased{Tick: w.Tick, Runs: runs}
	case worst.gravity == hopeless:
		return events.CronTickSkipped{Tick: w.Tick, Reason: "it cannot wait: " + worst.reason, Cause: events.CauseWaitFailed}
	case moment.Reached(w.Since.Add(s.timeoutOf(w)), now):
		reason := fmt.Sprintf("it gave up waiting after %s: %s", s.timeoutOf(w), worst.reason)
		return events.CronTickSkipped{Tick: w.Tick, Reason: reason, Cause: events.CauseWaitFailed}
	case worst.reason != w.Reason || isTrouble != w.Trouble:
		return events.CronTickBlocked{Tick: w.Tick, Reason: worst.reason, Trouble: isTrouble}
	}
	return nil
}

// nextReleased waits for room as the backlog does. Only under Replace does a tick end runs, and only earlier ones.
func (s *State) nextReleased() (events.Tick, bool) {
	for _, w := range s.Waiting {
		if !w.Released || s.Corrupt || (!w.Backfill && !s.ticking()) {
			continue
		}
		isLater := func(run ActiveRun) bool { return s.scheduledTimeOf(run.Run).After(w.ScheduledTime) }
		replaces := s.Manifest.Spec.ConcurrencyPolicy == spec.ConcurrencyReplace && !w.FromBacklog
		if len(s.Active) == 0 || s.allowsOverlap() || (replaces && !slices.ContainsFunc(s.Active, isLater)) {
			return w.Tick, true
		}
	}
	return events.Tick{}, false
}

// After gives the runs that a due tick has waited for, or nil.
func (s *State) After(tick events.Tick) *events.After {
	at := s.placeOfWaiting(tick.ScheduledTime)
	if at < 0 || len(s.Waiting[at].Runs) == 0 {
		return nil
	}
	return &events.After{Runs: s.Waiting[at].Runs}
}

func (s *State) isWaitingBackfill(tick events.Tick) bool {
	at := s.placeOfWaiting(tick.ScheduledTime)
	return tick.Waited && at >= 0 && s.Waiting[at].Backfill
}

func (s *State) applyWaiting(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.CronTickWaiting:
		s.settle(e.Tick)
		tick := events.Tick{ScheduledTime: e.ScheduledTime, FromBacklog: e.FromBacklog, Waited: true}
		s.Waiting = append(s.Waiting, events.WaitingTick{Tick: tick, PeriodStart: e.PeriodStart, Backfill: e.Backfill, Since: at})
	case events.CronTickBlocked:
		if i := s.placeOfWaiting(e.ScheduledTime); i >= 0 {
			s.Waiting[i].Reason, s.Waiting[i].Trouble = e.Reason, e.Trouble
		}
		s.noteWhyUnrun(e.Tick, "it waits for other crons: "+e.Reason)
	case events.CronTickReleased:
		if i := s.placeOfWaiting(e.ScheduledTime); i >= 0 {
			w := &s.Waiting[i]
			w.Released, w.Runs, w.Reason, w.Trouble = true, e.Runs, "", false
		}
		s.noteWhyUnrun(e.Tick, reasonWaiting)
	}
}

func (s *State) endWait(scheduled time.Time) {
	if at := s.placeOfWaiting(scheduled); at >= 0 {
		s.Waiting = slices.Delete(s.Waiting, at, at+1)
	}
	if len(s.Waiting) == 0 {
		s.Waiting = nil
	}
}

// BlockedTick is the first that will wait in vain unless somebody acts, or nil.
func (s *State) BlockedTick() *events.WaitingTick {
	at := slices.IndexFunc(s.Waiting, func(w events.WaitingTick) bool { return w.Trouble })
	if at < 0 {
		return nil
	}
	return new(s.Waiting[at])
}

func (s *State) explainWaiting() (waits []explain.Wait) {
	if s.Corrupt {
		return nil
	}
	for _, w := range s.Waiting {
		wait := explain.Wait{Subject: "The tick of " + stamp(w.ScheduledTime), Since: w.Since, Trouble: w.Trouble}
		switch {
		case !w.Released:
			wait.For = "other crons' runs of its period: " + w.Reason
			wait.Next, wait.At = "it gives up and is skipped", w.Since.Add(s.timeoutOf(w))
		case !w.Backfill && !s.ticking():
			wait.For = "this cron to tick again"
		default:
			wait.For, wait.Next = "room under concurrencyPolicy", "it runs when the active runs have ended"
		}
		waits = append(waits, wait)
	}
	return waits
}

// TickAwaiting gives the first of its ticks that would wait for a run of another cron, by that run's name.
func (s *State) TickAwaiting(cron, run string) (_ events.Tick, exists bool) {
	scheduled, err := timeInName(cron, run)
	if err != nil || s.Corrupt {
		return events.Tick{}, false
	}
	tick := events.Tick{ScheduledTime: s.TickAfter(scheduled.Add(-time.Second))}
	return tick, !tick.ScheduledTime.IsZero()
}

// DescribeUnrun is for a tick that has no run.
func (s *State) DescribeUnrun(tick events.Tick) string {
	standing := "has no run"
	if s.placeOfWaiting(tick.ScheduledTime) >= 0 {
		standing = "is waiting"
	} else if s.ticking() && tick.ScheduledTime.After(s.Cursor) {
		standing = "is yet to come"
	}
	return "its tick of " + stamp(tick.ScheduledTime) + " " + standing
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
