package pages

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// How many ticks a cron's row and its page show.
const (
	TicksOfRow  = 20
	TicksOfPage = 60
)

// Schedule is a cron with its last ticks.
type Schedule struct {
	State *cron.State
	projections.RecentTicks
}

// CronSource is all that a cron's page is made from.
type CronSource struct {
	Schedule
	Chain *projections.Chain
	// Arguments are those of its runs, and Runs the latest of those.
	Arguments []spec.Parameter
	Runs      Found
}

// Tick is one cell of a strip.
type Tick struct {
	Look
	projections.Tick
	Href, Took string
}

// Cron is a row of the list, or the head of a cron's page.
type Cron struct {
	Look
	Stream                       events.Stream
	Href, When, Timezone, Policy string
	Strip                        []Tick
	Next                         []time.Time
	Notices                      []Notice
	Selection                    Selection
}

func cronOf(f Frame, schedule Schedule) Cron {
	s := schedule.State
	c := Cron{
		Look: Look{"active", "Active"}, Stream: s.Stream, Href: f.Of(s.Stream),
		Next: projections.NextTicks(s, f.Now, 5),
	}
	if s.Manifest != nil {
		own := s.Manifest.Spec
		c.When, c.Timezone = strings.Join(own.Schedules, ", "), cmp.Or(own.Timezone, "UTC")
		c.Policy = cmp.Or(own.ConcurrencyPolicy, spec.ConcurrencyAllow)
	}
	switch trouble := projections.CronTrouble(s); {
	case !s.Live:
		c.Look = Look{"skipped", "Deleted"}
	case trouble != nil:
		c.Notices = []Notice{noticeOf(*trouble)}
		c.Look = Look{c.Notices[0].Class, "In trouble"}
	case s.Stopped != "":
		c.Look = Look{"skipped", "Stopped"}
	case !s.SuspendedAt.IsZero():
		c.Look = suspended
	}
	if concern := projections.CronConcern(s); concern != nil {
		c.Notices = append(c.Notices, noticeOf(*concern))
	}
	looks := map[projections.TickOutcome]string{
		projections.TickSkipped: "skipped", projections.TickMissed: "warning", projections.TickFailed: "error",
		projections.TickQueued: "pending", projections.TickWaiting: "pending", projections.TickSuspended: "suspended",
	}
	for _, tick := range schedule.Ticks {
		cell := Tick{
			Look: Look{looks[tick.Outcome], string(tick.Outcome)}, Tick: tick,
			Took: elapsed(tick.Began, tick.Ended, f.Now),
		}
		cell.Reason = cut(300, tick.Reason)
		if tick.Outcome == projections.TickRan {
			cell.Look, cell.Href = lookOf(tick.Phase), f.Of(events.Stream{
				UID: tick.Run.UID, Kind: events.KindWorkflow, Namespace: s.Stream.Namespace, Name: tick.Run.Name,
			})
		}
		c.Strip = append(c.Strip, cell)
	}
	return c
}

// Crons shows a page of them, those in trouble first.
func Crons(f Frame, found Found, schedules []Schedule) Page {
	var rows []Cron
	selecting := selector{frame: f, kind: events.KindCron}
	for _, schedule := range schedules {
		row, isSuspended := cronOf(f, schedule), !schedule.State.SuspendedAt.IsZero()
		row.Selection = selecting.of(row.Stream, map[string]bool{"Suspend": !isSuspended, "Resume": isSuspended, "Delete": true})
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b Cron) int {
		return cmp.Or(
			len(b.Notices)-len(a.Notices), cmp.Compare(a.Stream.Namespace, b.Stream.Namespace),
			cmp.Compare(a.Stream.Name, b.Stream.Name),
		)
	})
	return Page{Frame: f, Title: "Crons", Section: "Crons", Refresh: 3 * time.Second, view: "crons", Body: struct {
		Rows []Cron
		More
		Bulk Bulk
		New  []Action
	}{rows, moreOf(f, found), selecting.bulk(), creationOf(f, events.KindCron)}}
}

// CronView is the page of one cron.
type CronView struct {
	Cron
	projections.Explanation
	// Latest has the strip's ticks, the latest first.
	Latest                  []Tick
	Succeeded, Failed       int
	Actions                 []Action
	AllRuns, Grid, Manifest string
	Runs                    Table
	Backfill                *projections.BackfillProgress
	Chained                 *Chain
}

// OneCron shows a cron's ticks, and what can be done with it.
func OneCron(f Frame, source CronSource) Page {
	s := source.State
	v := CronView{
		Cron: cronOf(f, source.Schedule), Explanation: projections.ExplainCron(s, time.Time{}), Succeeded: s.Succeeded,
		Failed:  s.Failed,
		AllRuns: f.To("/workflows", "namespace", s.Stream.Namespace, "cron", s.Stream.Name),
		Runs:    tableOf(f, source.Runs), Grid: f.gridOf(s.Stream), Backfill: source.Backfill,
		Manifest: cut(longestDocument, yamlOf(s.Manifest)),
		Chained:  chainOf(f, s.Stream.Namespace, source.Chain),
	}
	v.Latest = slices.Clone(v.Strip)
	slices.Reverse(v.Latest)
	if s.Live && !s.Corrupt {
		v.Actions = cronActions(f, s, source.Arguments)
	}
	listing := projections.OfCron(s, 0)
	v.Actions, v.Notices = append(v.Actions, upkeepOf(f, listing, deletingCron)...), append(v.Notices, keeperNotices(listing)...)
	return Page{Frame: f, Title: s.Stream.Name, Section: "Crons", Refresh: 2 * time.Second, Body: v, view: "cron"}
}

func cronActions(f Frame, s *cron.State, arguments []spec.Parameter) (actions []Action) {
	if f.May("create", events.KindWorkflow) {
		now := submission(f, s.Stream, s.Stream.Namespace, arguments)
		now.Text, now.Explanation = "Run now", "Starts a run outside the schedule."
		if policy := cmp.Or(s.Manifest.Spec.ConcurrencyPolicy, spec.ConcurrencyAllow); policy != spec.ConcurrencyAllow {
			now.Explanation += " concurrencyPolicy: " + policy + " does not apply to it, so it may overlap a scheduled run."
		}
		backfill := Action{
			ID: "backfill", Text: "Backfill", Method: http.MethodPost, Route: f.route(s.Stream, "backfill"),
			DryRun: f.route(s.Stream, "backfill/dry-run"),
			Explanation: "Runs the schedule's past times in a range, both ends included. A time that has had its run is left out. " +
				"Times are in your own time zone.",
			Inputs: []Input{
				{Field: "start", Type: "datetime-local", Label: "From", Required: true},
				{Field: "end", Type: "datetime-local", Label: "To", Help: "Now, if it is left empty."},
			},
		}
		if cmp.Or(s.Manifest.Spec.ConcurrencyPolicy, spec.ConcurrencyAllow) == spec.ConcurrencyAllow {
			backfill.Inputs = append(backfill.Inputs, Input{
				Field: "parallelism", Type: "number", Label: "Runs at once", Value: "1",
			})
		}
		actions = append(actions, now, backfill)
		if cron.TicksToBackfill(s.Backlog) > 0 {
			actions = append(actions, Action{
				ID: "cancel-backfill", Text: "Drop the backfill", Class: "danger", Method: http.MethodDelete, Route: backfill.Route,
				Explanation: "Drops the ticks that backfills have queued. Runs that have started go on.",
			})
		}
	}
	if f.May("patch", events.KindCron) {
		text := map[bool]string{true: "Suspend", false: "Resume"}[s.SuspendedAt.IsZero()]
		actions = append(actions, Action{
			ID: strings.ToLower(text), Text: text, Method: http.MethodPut,
			Route: f.route(s.Stream, strings.ToLower(text)),
		})
	}
	return actions
}
