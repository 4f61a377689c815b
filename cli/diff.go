package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/replay"
)

func diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "diff A B", Short: "Say what differed between two runs", Args: cobra.ExactArgs(2),
		Long: "Each run is an exported file, NAME, NAMESPACE/NAME or a UID. Two files need no server.",
	}
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		diff, err := s.diff(ctx, names)
		if err != nil {
			return err
		}
		return s.show(diff, func() { printDiff(s.out, diff) })
	})
}

func namesFile(text string) bool {
	info, err := os.Stat(text)
	return strings.HasSuffix(text, replay.Extension) || (err == nil && !info.IsDir())
}

// diff leaves the work to the server if that has both runs.
func (s *session) diff(ctx context.Context, names []string) (_ projections.Diff, err error) {
	var refs [2]wire.RunRef
	var runs [2]*projections.Run
	for i := 0; err == nil && i < len(refs); i++ {
		if namesFile(names[i]) {
			runs[i], err = foldFile(names[i], projections.Moment{})
		} else {
			refs[i], err = s.runNamed(ctx, names[i])
		}
	}
	if err == nil && runs[0] == nil && runs[1] == nil {
		return s.Diff(ctx, refs[0], refs[1])
	}
	for i := 0; err == nil && i < len(runs); i++ {
		if runs[i] == nil {
			runs[i], err = s.foldRemote(ctx, refs[i], projections.Moment{})
		}
	}
	if err != nil {
		return projections.Diff{}, err
	}
	return projections.DiffRuns(runs[0], runs[1]), nil
}

func printDiff(out io.Writer, diff projections.Diff) {
	row := func(side string, run projections.RunSummary) []string {
		return []string{
			side, run.Namespace + "/" + run.Name, run.CreatedAt.Local().Format(time.RFC3339), string(run.Phase),
			secondsText(run.Seconds), cut(run.Message, 200),
		}
	}
	printTable(out, [][]string{row("A:", diff.A), row("B:", diff.B)})
	section := func(title string, changes []projections.Change) {
		if len(changes) > 0 {
			fmt.Fprintf(out, "\n%s\n", title)
			printChanges(out, "  ", changes)
		}
	}
	section("Arguments", diff.Arguments)
	section("Spec", diff.Spec)
	section("Stored templates", diff.Templates)
	section("Images", diff.Images)
	section("Outputs", diff.Outputs)
	if len(diff.Nodes) > 0 {
		fmt.Fprintln(out, "\nSteps")
	}
	for _, node := range diff.Nodes {
		path := node.Path
		if path == "." {
			path = "(root)"
		}
		fmt.Fprintf(out, "  %s: %s → %s\n", printable(path), outcomeText(node.A), outcomeText(node.B))
		printChanges(out, "      ", node.Changes)
	}
	if len(diff.Loops) > 0 {
		fmt.Fprintln(out, "\nLoops")
	}
	for _, loop := range diff.Loops {
		fmt.Fprintf(out, "  %s: %s → %s; %d items differ, of which %d are above\n",
			printable(loop.Path), phasesText(loop.A), phasesText(loop.B), loop.Differing, loop.Listed)
	}
	fmt.Fprintf(out, "\nSteps that do not differ: %d.", diff.Same)
	if diff.Omitted > 0 {
		fmt.Fprintf(out, " Differences that are not listed: %d.", diff.Omitted)
	}
	fmt.Fprintln(out)
}

func printChanges(out io.Writer, indent string, changes []projections.Change) {
	side := func(value *string) string {
		switch {
		case value == nil:
			return "(none)"
		case *value == "" || *value != strings.TrimSpace(*value) || *value != printable(*value):
			return strconv.Quote(*value)
		}
		return *value
	}
	for _, change := range changes {
		fmt.Fprintf(out, "%s%s: %s → %s\n", indent, printable(change.Path), side(change.A), side(change.B))
	}
}

func secondsText(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
}

func outcomeText(node *projections.NodeSummary) string {
	if node == nil {
		return "(none)"
	}
	return string(node.Phase) + " " + secondsText(node.Seconds)
}

func phasesText(counts map[events.Phase]int) string {
	var parts []string
	for _, phase := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[phase], " ", phase))
	}
	if parts == nil {
		return "(none)"
	}
	return strings.Join(parts, ", ")
}
