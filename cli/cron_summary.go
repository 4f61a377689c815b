package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Of a cron's past and of its future, a summary has this many ticks.
const lastTicksShown, nextTicksShown = 10, 3

func (s *session) printCron(ctx context.Context, name string) error {
	state := cron.New(events.Stream{Kind: events.KindCron, Namespace: s.Namespace, Name: name})
	var records []events.Record
	err := s.History(events.KindCron, name, "").Read(ctx, func(entry projections.Entry) {
		record := entry.Record()
		state.Apply(record)
		records = append(records, record)
	})
	if err != nil {
		return err
	}
	if state.Manifest == nil {
		return fmt.Errorf("the cron %s is halted: %s", name, state.Halted)
	}
	printTable(s.out, cronFacts(state, time.Now()))
	printTicks(s.out, projections.TicksOf(records, lastTicksShown))
	return nil
}

func cronFacts(state *cron.State, now time.Time) [][]string {
	declared := state.Manifest.Spec
	var next, active []string
	for _, tick := range projections.NextTicks(state, now, nextTicksShown) {
		next = append(next, tick.Local().Format(time.RFC3339))
	}
	for _, run := range state.Active[:min(len(state.Active), namesShown)] {
		active = append(active, run.Name)
	}
	if more := len(state.Active) - namesShown; more > 0 {
		active = append(active, fmt.Sprint("and ", more, " more"))
	}
	facts := [][]string{
		{"Name:", state.Stream.Name}, {"Namespace:", state.Stream.Namespace}, {"Status:", cronStatus(state)},
		{"Schedules:", strings.Join(declared.Schedules, ", ")}, {"Time zone:", cmp.Or(declared.Timezone, "UTC")},
		{"Concurrency:", cmp.Or(declared.ConcurrencyPolicy, spec.ConcurrencyAllow)},
		{"Next:", strings.Join(next, ", ")}, {"Active:", strings.Join(active, ", ")},
		{"Runs:", fmt.Sprintf("%d succeeded, %d failed", state.Succeeded, state.Failed)},
	}
	if len(state.Backlog) > 0 {
		facts = append(facts, []string{"Queued ticks:", fmt.Sprint(len(state.Backlog))})
	}
	if trouble := projections.CronTrouble(state); trouble != nil {
		facts = append(facts, []string{"Trouble:", trouble.Reason})
	}
	if concern := projections.CronConcern(state); concern != nil {
		facts = append(facts, []string{"Needs attention:", concern.Reason})
	}
	return slices.DeleteFunc(facts, func(fact []string) bool { return fact[1] == "" })
}

func cronStatus(state *cron.State) string {
	switch {
	case !state.Live:
		return "Deleted"
	case !state.SuspendedAt.IsZero():
		return "Suspended since " + whenIs(state.SuspendedAt)
	case state.Stopped != "":
		return "Stopped: " + state.Stopped
	}
	return "Active"
}

func printTicks(out io.Writer, ticks []projections.Tick) {
	if len(ticks) == 0 {
		return
	}
	rows := [][]string{{"TICK", "OUTCOME", "RUN OR REASON"}}
	for _, tick := range slices.Backward(ticks) {
		outcome := cmp.Or(string(tick.Phase), string(tick.Outcome))
		rows = append(rows, []string{tick.ScheduledTime.Local().Format(time.RFC3339), outcome, cmp.Or(tick.Run.Name, tick.Reason)})
	}
	fmt.Fprintln(out)
	printTable(out, rows)
}
