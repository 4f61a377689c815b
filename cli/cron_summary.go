package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (s *session) printCron(ctx context.Context, name string) error {
	type stored struct {
		Spec   spec.CronSpec          `json:"spec"`
		Status projections.CronStatus `json:"status"`
	}
	cron, err := client.Call[stored](ctx, &s.Client, http.MethodGet, s.Route(events.KindCron, name), nil, nil)
	if err != nil {
		return err
	}
	route := s.Route(events.KindCron, name, "summary")
	summary, err := client.Call[projections.CronSummary](ctx, &s.Client, http.MethodGet, route, nil, nil)
	if err != nil {
		return err
	}
	facts := append([][]string{{"Name:", name}, {"Namespace:", s.Namespace}}, cronFacts(cron.Spec, cron.Status, summary)...)
	printTable(s.out, slices.DeleteFunc(facts, func(fact []string) bool { return fact[1] == "" }))
	printTicks(s.out, summary.Ticks)
	return nil
}

func cronFacts(declared spec.CronSpec, status projections.CronStatus, summary projections.CronSummary) [][]string {
	var next, active []string
	for _, tick := range summary.Next {
		next = append(next, tick.Local().Format(time.RFC3339))
	}
	for _, run := range status.Active {
		active = append(active, run.Name)
	}
	facts := [][]string{
		{"Status:", cronStatus(summary)},
		{"Schedules:", strings.Join(declared.Schedules, ", ")}, {"Time zone:", cmp.Or(declared.Timezone, "UTC")},
		{"Concurrency:", cmp.Or(declared.ConcurrencyPolicy, spec.ConcurrencyAllow)},
		{"Next:", strings.Join(next, ", ")}, {"Active:", firstNames(active)},
		{"Runs:", fmt.Sprintf("%d succeeded, %d failed", status.Succeeded, status.Failed)},
	}
	if summary.Queued > 0 {
		facts = append(facts, []string{"Queued ticks:", fmt.Sprint(summary.Queued)})
	}
	if summary.Backfill != nil {
		facts = append(facts, []string{"Last backfill:", summary.Backfill.String()})
	}
	if status.Trouble != nil {
		facts = append(facts, []string{"Trouble:", status.Trouble.Reason})
	}
	if status.Concern != nil {
		facts = append(facts, []string{"Needs attention:", status.Concern.Reason})
	}
	return facts
}

func cronStatus(summary projections.CronSummary) string {
	switch {
	case !summary.SuspendedAt.IsZero():
		return "Suspended since " + whenIs(summary.SuspendedAt)
	case summary.Stopped != "":
		return "Stopped: " + summary.Stopped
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
