package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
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
		return client.Stream(ctx, &s.Client, s.Route(events.KindWorkflow, names[0], "log"), query, func(entry api.LogEntry) error {
			return s.showEach(entry, func() {
				if onTerminal {
					entry.Content = printable(entry.Content)
				}
				fmt.Fprintf(s.out, "%s: %s\n", entry.PodName, entry.Content)
			})
		})
	})
}

func watchCommand() *cobra.Command {
	command := &cobra.Command{Use: "watch NAME", Short: "Show a workflow's steps live, and exit with its result", Args: cobra.ExactArgs(1)}
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		return s.follow(ctx, names[0], "", following{steps: true})
	})
}

func historyCommand(kind events.Kind) *cobra.Command {
	var uid string
	command := &cobra.Command{Use: "history NAME", Short: fmt.Sprintf("Print every event of a %s", kind), Args: cobra.ExactArgs(1)}
	command.Flags().StringVar(&uid, "uid", "", "pick an earlier one of that name")
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		return s.printHistory(ctx, kind, names[0], uid)
	})
}

func (s *session) printHistory(ctx context.Context, kind events.Kind, name, uid string) (failed error) {
	err := s.History(kind, name, uid).Read(ctx, func(entry projections.Entry) {
		failed = cmp.Or(failed, s.showEach(entry, func() { printEntry(s.out, entry) }))
	})
	return cmp.Or(err, failed)
}

// gist is an event's data on one line: its node, and then whatever else is short enough to read.
func gist(data json.RawMessage) string {
	const longest = 160
	var members map[string]json.RawMessage
	var node string
	_, _ = json.Unmarshal(data, &members), json.Unmarshal(members["node"], &node)
	parts := []string{cut(node, longest)}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains([]string{"node", "id", "parent", "step", "uid", "seed", "manifest", "mergedSpec"}, name) {
			parts = append(parts, name+"="+cut(string(members[name]), longest))
		}
	}
	return printable(strings.TrimSpace(strings.Join(parts, " ")))
}

// explainCommand tries the kinds in turn, and explains the first that has the name.
func explainCommand(kinds ...events.Kind) *cobra.Command {
	command := &cobra.Command{Use: "explain NAME", Short: "Say what something is waiting for, since when, and what happens next", Args: cobra.ExactArgs(1)}
	return remote(command, func(ctx context.Context, s *session, names []string) (notFound error) {
		for _, kind := range kinds {
			explanation, err := s.Explain(ctx, kind, names[0])
			if err == nil {
				return s.show(explanation, func() { printExplanation(s.out, explanation) })
			} else if !client.HasCode(err, api.CodeNotFound) {
				return err
			}
			notFound = errors.Join(notFound, err)
		}
		return notFound
	})
}

func printExplanation(out io.Writer, e projections.Explanation) {
	fmt.Fprintln(out, strings.TrimSuffix(fmt.Sprintf("%s %s is %s: %s", e.Kind, e.Name, e.Phase, printable(e.Message)), ": "))
	for _, wait := range e.Waits {
		mark := map[bool]string{false: "-", true: "!"}[wait.Trouble]
		fmt.Fprintf(out, "\n%s %s waits for %s\n", mark, printable(cmp.Or(wait.Subject, "It")), printable(wait.For))
		if !wait.Since.IsZero() {
			fmt.Fprintf(out, "    since %s\n", whenIs(wait.Since))
		}
		if wait.Next != "" && !wait.At.IsZero() {
			fmt.Fprintf(out, "    next: %s, at %s\n", wait.Next, whenIs(wait.At))
		} else if wait.Next != "" {
			fmt.Fprintf(out, "    next: %s\n", wait.Next)
		}
	}
	if e.Omitted > 0 {
		fmt.Fprintf(out, "\nAnd %d more.\n", e.Omitted)
	}
	if len(e.Waits) == 0 {
		fmt.Fprintln(out, "It waits for nothing.")
	}
}

func whenIs(t time.Time) string {
	distance := time.Until(t).Round(time.Second)
	if distance > 0 {
		return fmt.Sprintf("%s (in %s)", t.Local().Format(time.RFC3339), distance)
	}
	return fmt.Sprintf("%s (%s ago)", t.Local().Format(time.RFC3339), -distance)
}
