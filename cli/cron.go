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

func backfillCommand() *cobra.Command {
	var start, end string
	var backfill cron.Backfill
	command := &cobra.Command{
		Use: "backfill NAME --start TIME", Short: "Run a cron's ticks in a range of the past", Args: cobra.ExactArgs(1),
		Long: "Run a cron's ticks in a range of the past, oldest first, both ends included. The service does the work, so this " +
			"returns at once. A tick that has had its run is skipped.",
		Example: "  wakeline cron backfill nightly --start 2026-03-01 --end 2026-03-07T23:59:59+01:00",
	}
	command.Flags().StringVar(&start, "start", "", "the start of the range: RFC 3339, or a date for its midnight in UTC")
	command.Flags().StringVar(&end, "end", "", "the end of the range (default now)")
	command.Flags().IntVar(&backfill.Parallelism, "parallelism", 1, "how many runs at once")
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		if err := errors.Join(parseTime("--start", start, &backfill.Start),
			parseTime("--end", end, &backfill.End)); err != nil {
			return err
		}
		queued, err := client.Call[events.CronBackfillRequested](ctx, &s.Client, http.MethodPost,
			s.Route(events.KindCron, names[0], "backfill"), nil, backfill)
		if err != nil {
			return err
		}
		return s.show(queued, func() {
			fmt.Fprintf(s.out, "%d ticks queued, from %s to %s\n", len(queued.Times),
				queued.Times[0].Format(time.RFC3339), queued.Times[len(queued.Times)-1].Format(time.RFC3339))
		})
	})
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
