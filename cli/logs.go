package cli

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
)

func logsCommand() *cobra.Command {
	var follow, timestamps, earlier bool
	var container, grep, tail string
	command := &cobra.Command{Use: "logs NAME [POD]", Short: "Print a workflow's logs", Args: cobra.RangeArgs(1, 2)}
	flags := command.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "go on until the workflow ends")
	flags.BoolVar(&timestamps, "timestamps", false, "start each line with its time")
	flags.StringVarP(&container, "container", "c", "", "the container (default main, or all of a containerSet's)")
	flags.BoolVar(&earlier, "earlier", false, "print the logs of the pods that a retry has replaced")
	flags.StringVar(&grep, "grep", "", "print only the lines that match this regular expression")
	flags.StringVar(&tail, "tail", "", "print only this many of each pod's last lines")
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		query := url.Values{
			"podName": names[1:], "grep": {grep}, "logOptions.container": {container}, "logOptions.tailLines": {tail},
			"logOptions.follow": {strconv.FormatBool(follow)}, "logOptions.timestamps": {strconv.FormatBool(timestamps)},
			"earlier": {strconv.FormatBool(earlier)},
		}
		onTerminal := terminalOf(s.out) != nil
		return client.Stream(ctx, &s.Client, s.Route(events.KindWorkflow, names[0], "log"), query,
			func(entry wire.LogEntry) error {
				return s.showEach(entry, func() {
					if onTerminal {
						entry.Content = printable(entry.Content)
					}
					fmt.Fprintf(s.out, "%s: %s\n", entry.PodName, entry.Content)
				})
			})
	})
}
