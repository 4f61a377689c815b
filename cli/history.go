package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func historyCommand(kind events.Kind) *cobra.Command {
	var uid string
	command := &cobra.Command{
		Use: "history NAME", Short: fmt.Sprintf("Print every event of a %s", kind), Args: cobra.ExactArgs(1),
	}
	command.Flags().StringVar(&uid, "uid", "", "pick an earlier one of that name")
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		return s.printHistory(ctx, kind, names[0], uid)
	})
}

func (s *session) printHistory(ctx context.Context, kind events.Kind, name, uid string) (failed error) {
	var manifest json.RawMessage
	err := s.History(kind, name, uid).Read(ctx, func(entry projections.Entry) {
		err := s.showEach(entry, func() {
			printEntry(s.out, entry)
			if kind != events.KindWorkflow {
				manifest = printEdit(s.out, manifest, entry)
			}
		})
		failed = cmp.Or(failed, err)
	})
	return cmp.Or(err, failed)
}

// printEdit prints what an event has changed in a stored manifest, and gives the manifest as it is afterwards.
func printEdit(out io.Writer, before json.RawMessage, entry projections.Entry) (after json.RawMessage) {
	var edit struct {
		Manifest json.RawMessage `json:"manifest"`
	}
	if json.Unmarshal(entry.Data, &edit) != nil || edit.Manifest == nil {
		return before
	}
	if before != nil {
		printDiffLines(out, projections.DiffAsYAML(before, edit.Manifest))
	}
	return edit.Manifest
}

func printDiffLines(out io.Writer, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(out, "      "+printable(line))
	}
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

func printEntry(out io.Writer, entry projections.Entry) {
	fmt.Fprintf(out, "%4d  %s  %-10s  %-19s  %s\n",
		entry.Version, eventTime(entry.Time), printable(entry.Actor), printable(entry.Type), gist(entry.Data))
}
