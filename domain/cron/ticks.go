package cron

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	// defaultLateness is how late a tick may start without startingDeadlineSeconds: a restart loses none.
	defaultLateness = time.Minute
	// leastLateness keeps a deadline of 0, which many manifests have, from missing every tick.
	leastLateness = 10 * time.Second
	// toleratedLead is how far ahead of the clock a cron may be, and wait for it. Past that, its ticks count from now.
	toleratedLead = 10 * time.Second
	// ticksPerDecision cuts the record of a long outage into commits.
	ticksPerDecision = 500
)

// RunsToCheck are those whose status Decide wants. A run nudges its cron whenever that changes, so they are the ones that
// have done so. Only a state that has just been folded, or is at its safety beat, wants them all.
func (s *State) RunsToCheck(now time.Time, nudgedBy []string) []string {
	if now.Sub(s.checkedAllAt) < moment.SafetyBeat/2 {
		return nudgedBy
	}
	s.checkedAllAt = now
	return s.RunUIDs()
}

// Decide applies and returns what follows from the time and from the runs' status, up to the first tick
// that should start a run.
func (s *State) Decide(now time.Time, runs map[string]RunStatus) []events.Record {
	journal := events.NewJournal(s.Version, now, s.Apply)
	if (s.ticking() || s.withholding()) && s.Cursor.Sub(now) > toleratedLead {
		journal.Emit(events.ClockWentBack{From: s.Cursor})
	}
	s.noteRuns(journal, runs)
	if s.Live && !s.Corrupt && s.Stopped == "" {
		s.checkStopStrategy(journal, now)
	}
	for range ticksPerDecision {
		_, outcome := s.judgeNext(now)
		if outcome == nil {
			break
		}
		journal.EmitAs(s.Actor(), outcome)
	}
	withholdTicks(s, journal, now)
	s.noteLateTicks(journal, s.Actor(), now)
	return journal.Records
}

// Actor is who the history says asked for a tick and its run.
func (s *State) Actor() string { return "cron/" + s.Stream.Name }

// Due gives the tick that should start a run now, if there is one.
func (s *State) Due(now time.Time) (events.Tick, bool) {
	tick, outcome := s.judgeNext(now)
	return tick, !tick.ScheduledTime.IsZero() && outcome == nil
}

// judgeNext gives the next tick to deal with, and the event that settles it unless it should run.
func (s *State) judgeNext(now time.Time) (events.Tick, events.Event) {
	if next := s.nextTick(); moment.Reached(next, now) {
		tick := s.newTick(next)
		if outcome := s.judgeLateness(tick, now); outcome != nil {
			return tick, outcome
		}
		if outcome := s.judgeConditions(tick, now); outcome != nil {
			return tick, outcome
		}
		return tick, s.judgeWaiting(tick, false)
	}
	if tick, ready := s.nextReleased(); ready {
		return tick, nil
	}
	if queued, ready := s.nextFromBacklog(); ready {
		tick := events.Tick{ScheduledTime: queued.Time, FromBacklog: true}
		if outcome := s.judgeConditions(tick, queued.Time); outcome != nil {
			return tick, outcome
		}
		return tick, s.judgeWaiting(tick, queued.Parallelism > 0)
	}
	return events.Tick{}, nil
}

func (s *State) judgeLateness(tick events.Tick, now time.Time) events.Event {
	allowed := defaultLateness
	if seconds := s.Manifest.Spec.StartingDeadlineSeconds; seconds != nil {
		allowed = max(leastLateness, time.Duration(min(*seconds, math.MaxInt32))*time.Second)
	}
	catchesUp := s.Manifest.Metadata.Annotations[spec.AnnotationCatchUp] == "true"
	var reason string
	switch late := now.Sub(tick.ScheduledTime); {
	case late > allowed:
		reason = fmt.Sprintf("noticed %s late, and a tick may start %s late", late.Round(time.Second), allowed)
	case moment.Reached(s.TickAfter(tick.ScheduledTime), now):
		reason = "a later tick was already due"
	case catchesUp && slices.ContainsFunc(s.Backlog, func(q Queued) bool { return q.Parallelism == 0 }):
		reason = "earlier ticks are still being caught up on"
	default:
		return nil
	}
	switch {
	case !catchesUp:
		return events.CronTickMissed{Tick: tick, Reason: reason}
	case len(s.Backlog) >= MaxBacklog:
		return events.CronTickMissed{Tick: tick, Reason: reason + ", and the backlog is full"}
	}
	return events.CronTickQueued{Tick: tick, Reason: reason}
}

func (s *State) judgeConditions(tick events.Tick, now time.Time) events.Event {
	when, err := s.scope(now).Render(s.Manifest.Spec.When, expression.Strict)
	holds := false
	if err == nil {
		holds, err = expression.When(when)
	}
	switch {
	case err != nil:
		return events.CronTickFailed{Tick: tick, Error: "when: " + err.Error()}
	case !holds:
		reason := fmt.Sprintf("when '%s' evaluated false", expression.Abbreviate(when))
		return events.CronTickSkipped{Tick: tick, Reason: reason, Cause: events.CauseWhenFalse}
	case s.Manifest.Spec.ConcurrencyPolicy == spec.ConcurrencyForbid && len(s.Active) > 0:
		skipped := events.CronTickSkipped{Tick: tick}
		var names []string
		for _, run := range s.Active {
			skipped.BlockedBy, names = append(skipped.BlockedBy, run.Run), append(names, run.Name)
		}
		skipped.Reason = "concurrencyPolicy is Forbid, and " + strings.Join(names, ", ") + " is still active"
		return skipped
	}
	return nil
}

func (s *State) allowsOverlap() bool {
	return cmp.Or(s.Manifest.Spec.ConcurrencyPolicy, spec.ConcurrencyAllow) == spec.ConcurrencyAllow
}

// nextFromBacklog waits for room instead of skipping or replacing. A backfill was asked for outright,
// so it goes on while the cron is suspended or stopped.
func (s *State) nextFromBacklog() (Queued, bool) {
	at := slices.IndexFunc(s.Backlog, func(q Queued) bool { return q.isBackfill() || s.ticking() })
	if at < 0 || s.Corrupt || len(s.Waiting) >= maxWaiting {
		return Queued{}, false
	}
	occupied := 0
	for _, run := range s.Active {
		if run.FromBacklog || !s.allowsOverlap() {
			occupied++
		}
	}
	for _, waiting := range s.Waiting {
		if waiting.FromBacklog {
			occupied++
		}
	}
	room := max(1, s.Backlog[at].Parallelism)
	return s.Backlog[at], occupied == 0 || (s.allowsOverlap() && occupied < room)
}

func (s *State) checkStopStrategy(journal *events.Journal, now time.Time) {
	strategy := s.Manifest.Spec.StopStrategy
	if strategy == nil {
		return
	}
	switch stop, err := s.scope(now).EvaluateBool(strategy.Expression); {
	case err != nil:
		journal.Emit(events.CronStopped{Reason: fmt.Sprintf("stopStrategy.expression cannot be evaluated: %v", err)})
	case stop:
		journal.Emit(events.CronStopped{Reason: fmt.Sprintf("stopStrategy.expression is true: %s", strategy.Expression)})
	}
}

func (s *State) scope(now time.Time) *expression.Scope {
	variables := expression.Variables{}
	set := func(name string, value any) { variables["cronworkflow."+name] = expression.Constant(value) }
	set("name", s.Stream.Name)
	set("namespace", s.Stream.Namespace)
	set("succeeded", s.Succeeded)
	set("failed", s.Failed)
	// A backfilled tick is judged as of its own time, when later runs had not happened.
	set("lastScheduledTime", nil)
	if !s.LastScheduled.IsZero() && !s.LastScheduled.After(now) {
		set("lastScheduledTime", s.LastScheduled.UTC())
	}
	meta := s.Manifest.Metadata
	for group, values := range map[string]map[string]string{"labels": meta.Labels, "annotations": meta.Annotations} {
		encoded, _ := json.Marshal(spec.Union(values)) // Strings always encode.
		set(group+".json", string(encoded))
		for key, value := range values {
			set(group+"."+key, value)
		}
	}
	return &expression.Scope{
		Sources: []expression.Source{variables.Source},
		Now:     now,
		Seed:    s.Stream.UID + s.Cursor.UTC().String(),
	}
}

// NextWake is when the cron must be reconciled again. A run's end also nudges it, in the same
// transaction; the beat is for the terminations and deletions that a crash leaves undone.
func (s *State) NextWake(now time.Time) time.Time {
	const beat = 30 * time.Second
	if tick, _ := s.judgeNext(now); !tick.ScheduledTime.IsZero() {
		return now
	}
	wake := moment.Earliest(s.nextTick(), s.nextWithheld(), s.firstDue().Due.At, s.nextTimeout())
	if len(s.ToTerminate()) > 0 || len(s.ToDelete()) > 0 {
		wake = moment.Earliest(wake, now.Add(beat))
	}
	if len(s.Active) > 0 {
		wake = moment.Earliest(wake, moment.NextSafetyBeat(s.Stream.UID, now))
	}
	return wake
}
