package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// explainCommand tries the kinds in turn, and explains the first that has the name.
func explainCommand(kinds ...events.Kind) *cobra.Command {
	command := &cobra.Command{
		Use: "explain NAME", Short: "Say what something is waiting for, since when, and what happens next",
		Args: cobra.ExactArgs(1),
	}
	return remote(command, func(ctx context.Context, s *session, names []string) (notFound error) {
		for _, kind := range kinds {
			explanation, err := s.Explain(ctx, kind, names[0])
			if err == nil {
				return s.show(explanation, func() { printExplanation(s.out, explanation) })
			} else if !client.HasCode(err, wire.CodeNotFound) {
				return err
			}
			notFound = errors.Join(notFound, err)
		}
		return notFound
	})
}

func printExplanation(out io.Writer, e projections.Explanation) {
	if e.Cause == events.CauseStepFailed && e.FailedStep != nil {
		e.Message = "" // It only names a child by its ID.
	}
	fmt.Fprintln(out, strings.TrimSuffix(fmt.Sprintf("%s %s is %s: %s", e.Kind, e.Name, e.Phase, printable(e.Message)),
		": "))
	if step := e.FailedStep; step != nil {
		fmt.Fprintf(out, "Its step %s failed (%s): %s\n", printable(step.Node), step.Cause, printable(step.Message))
	}
	printTable(out, timingFacts(e.Timing))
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
	printChain(out, e.Chain)
	for _, warned := range e.Warnings {
		fmt.Fprintf(out, "\nWarning: %s: %s\n", printable(warned.Node), printable(warned.Warning))
	}
}

func whenIs(t time.Time) string {
	distance := time.Until(t).Round(time.Second)
	if distance > 0 {
		return fmt.Sprintf("%s (in %s)", t.Local().Format(time.RFC3339), distance)
	}
	return fmt.Sprintf("%s (%s ago)", t.Local().Format(time.RFC3339), -distance)
}
