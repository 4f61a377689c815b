package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func cronCommand() *cobra.Command {
	command := storedCommand(events.KindCron, "cron")
	command.AddCommand(
		actionCommand(events.KindCron, "suspend", "suspended", "Pause crons; runs that have started go on"),
		actionCommand(events.KindCron, "resume", "resumed", "Resume crons, from their next tick"),
		explainCommand(events.KindCron), backfillCommand(),
	)
	return command
}

// mostTicksUnasked is the largest backfill that somebody at a terminal is not asked about. A mistyped year gives more.
const mostTicksUnasked = 100

func backfillCommand() *cobra.Command {
	var start, end string
	var dryRun, cancel, yes bool
	var backfill cron.Backfill
	command := &cobra.Command{
		Use: "backfill NAME --start TIME", Short: "Run a cron's ticks in a range of the past", Args: cobra.ExactArgs(1),
		Long: "Run a cron's ticks in a range of the past, oldest first, both ends included. The service does the work, so this " +
			"returns at once. A tick that has had its run is left out.",
		Example: "  wakeline cron backfill nightly --start 2026-03-01 --end 2026-03-07T23:59:59+01:00\n" +
			"  wakeline cron backfill nightly --cancel",
	}
	flags := command.Flags()
	flags.StringVar(&start, "start", "", "the start of the range: RFC 3339, or a date for its midnight in UTC")
	flags.StringVar(&end, "end", "", "the end of the range (default now)")
	flags.IntVar(&backfill.Parallelism, "parallelism", 1, "how many runs at once")
	flags.BoolVar(&dryRun, "dry-run", false, "only count the range's ticks")
	flags.BoolVar(&cancel, "cancel", false, "drop the ticks that backfills have queued; runs that have started go on")
	flags.BoolVarP(&yes, "yes", "y", false, fmt.Sprintf("do not ask before over %d ticks", mostTicksUnasked))
	ignoreEnvironment(flags, "dry-run", "cancel", "yes")
	command.MarkFlagsMutuallyExclusive("cancel", "start")
	command.MarkFlagsMutuallyExclusive("cancel", "end")
	command.MarkFlagsMutuallyExclusive("cancel", "dry-run")
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		route := s.Route(events.KindCron, names[0], "backfill")
		if cancel {
			return s.cancelBackfill(ctx, route)
		}
		if err := errors.Join(parseTime("--start", start, &backfill.Start), parseTime("--end", end, &backfill.End)); err != nil {
			return err
		}
		request := func(route string) (projections.Backfilled, error) {
			return client.Call[projections.Backfilled](ctx, &s.Client, http.MethodPost, route, nil, backfill)
		}
		if dryRun || (s.hasKeyboard() && !yes) {
			planned, err := request(route + "/dry-run")
			switch {
			case err != nil:
			case dryRun:
				return s.show(planned, func() { fmt.Fprintln(s.out, describeTicks(planned, " would be queued")) })
			case len(planned.Times) > mostTicksUnasked:
				err = s.confirm(ctx, "queue "+describeTicks(planned, ""))
			}
			if err != nil {
				return err
			}
		}
		queued, err := request(route)
		if err != nil {
			return err
		}
		return s.show(queued, func() { fmt.Fprintln(s.out, describeTicks(queued, " queued")) })
	})
}

func countTicks(count int) string {
	if count == 1 {
		return "1 tick"
	}
	return fmt.Sprint(count, " ticks")
}

func describeTicks(backfill projections.Backfilled, fate string) string {
	times := backfill.Times
	text := countTicks(len(times)) + fate
	if len(times) > 0 {
		text += fmt.Sprintf(", from %s to %s", times[0].Format(time.RFC3339), times[len(times)-1].Format(time.RFC3339))
	}
	if backfill.AlreadyRun > 0 {
		text += fmt.Sprintf("; %d have had their run, or are queued already", backfill.AlreadyRun)
	}
	return text
}

func (s *session) cancelBackfill(ctx context.Context, route string) error {
	cancelled, err := client.Call[events.CronBackfillCancelled](ctx, &s.Client, http.MethodDelete, route, nil, nil)
	if err != nil {
		return err
	}
	return s.show(cancelled, func() { fmt.Fprintln(s.out, countTicks(cancelled.Ticks), "cancelled") })
}

func parseTime(flag, text string, into *time.Time) (err error) {
	layout := time.RFC3339
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	*into, err = time.Parse(layout, text)
	if err != nil && text != "" {
		return fmt.Errorf("%s: %q is not a time such as 2026-03-01 or 2026-03-01T02:00:00Z", flag, text)
	}
	return nil
}
