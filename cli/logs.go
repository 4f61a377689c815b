package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
)

func logsCommand() *cobra.Command {
	var follow, timestamps, earlier, failed bool
	var container, grep, tail string
	command := &cobra.Command{Use: "logs NAME [POD]", Short: "Print a workflow's logs", Args: cobra.RangeArgs(1, 2)}
	flags := command.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "go on until the workflow ends")
	flags.BoolVar(&timestamps, "timestamps", false, "start each line with its time")
	flags.StringVarP(&container, "container", "c", "", "the container (default main, or all of a containerSet's)")
	flags.BoolVar(&earlier, "earlier", false, "print the logs of the pods that a retry has replaced")
	flags.StringVar(&grep, "grep", "", "print only the lines that match this regular expression")
	flags.StringVar(&tail, "tail", "", "print only this many of each pod's last lines")
	flags.BoolVar(&failed, "failed", false, "print only the logs of the steps that have failed the workflow")
	command.MarkFlagsMutuallyExclusive("failed", "earlier")
	return remote(command, func(ctx context.Context, s *session, names []string) (err error) {
		query := url.Values{
			"podName": names[1:], "grep": {grep}, "logOptions.container": {container}, "logOptions.tailLines": {tail},
			"logOptions.follow": {strconv.FormatBool(follow)}, "logOptions.timestamps": {strconv.FormatBool(timestamps)},
			"earlier": {strconv.FormatBool(earlier)},
		}
		if !failed {
			return s.printLog(ctx, names[0], query)
		}
		if len(names) > 1 {
			return errors.New("give either a pod or --failed")
		}
		pods, err := s.failedPods(ctx, names[0])
		for i := 0; err == nil && i < len(pods); i++ {
			query.Set("podName", pods[i])
			err = s.printLog(ctx, names[0], query)
		}
		return err
	})
}

func (s *session) printLog(ctx context.Context, workflow string, query url.Values) error {
	onTerminal := terminalOf(s.out) != nil
	return client.Stream(ctx, &s.Client, s.Route(events.KindWorkflow, workflow, "log"), query, func(entry wire.LogEntry) error {
		return s.showEach(entry, func() {
			if onTerminal {
				entry.Content = printable(entry.Content)
			}
			fmt.Fprintf(s.out, "%s: %s\n", entry.PodName, entry.Content)
		})
	})
}

// failedPods leaves out the failures that were tolerated or retried, and an exit handler's after another.
func (s *session) failedPods(ctx context.Context, workflow string) (pods []string, _ error) {
	replica := s.Replica(workflow, "")
	if err := replica.Sync(ctx); err != nil {
		return nil, err
	}
	run := replica.Workflow
	if !run.Phase.Unsuccessful() {
		return nil, fmt.Errorf("--failed: %s has not failed: it is %s", run.Stream.Name, run.Phase)
	}
	for _, n := range run.Culprits(len(run.Nodes)) {
		if n.Type == events.NodeContainer {
			n = n.Parent
		}
		if n.Pod != nil && !slices.Contains(pods, n.Pod.Name) {
			pods = append(pods, n.Pod.Name)
		}
	}
	if len(pods) == 0 {
		return nil, fmt.Errorf("--failed: no step with a log has failed %s: %s", run.Stream.Name, run.Message)
	}
	return pods, nil
}
