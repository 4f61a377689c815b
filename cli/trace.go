package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/trace"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// traceHeader puts what a command submits under the span that it runs in, as in a step or a CI job.
func traceHeader() http.Header {
	header := http.Header{}
	for _, name := range []string{trace.ParentVariable, trace.StateVariable} {
		if value := os.Getenv(name); value != "" && httpguts.ValidHeaderFieldValue(value) {
			header.Set(name, value)
		}
	}
	return header
}

func traceCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "trace NAME", Short: "Print a workflow's spans: where its time went", Args: cobra.ExactArgs(1),
		Example: "  wakeline trace @latest",
	}
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		spans, err := readSpans(ctx, &s.Client, names[0])
		if err != nil {
			return err
		}
		return s.show(spans, func() { printSpans(s.out, spans) })
	})
}

func readSpans(ctx context.Context, c *client.Client, name string) ([]projections.TraceSpan, error) {
	var folded *projections.Trace
	reader := c.History(events.KindWorkflow, name, "")
	err := reader.Read(ctx, func(entry projections.Entry) {
		if folded == nil {
			folded = projections.NewTrace(reader.Stream())
		}
		folded.Apply(entry.Record())
	})
	if err != nil {
		return nil, err
	}
	if folded == nil {
		return nil, fmt.Errorf("the workflow %q has no history", name)
	}
	return slices.Collect(folded.Spans(time.Now())), nil
}

// printSpans takes the run's own span first.
func printSpans(out io.Writer, spans []projections.TraceSpan) {
	run, inside := spans[0], map[string][]projections.TraceSpan{}
	for _, span := range spans[1:] {
		inside[span.Parent] = append(inside[span.Parent], span)
	}
	rows := [][]string{{"SPAN", "START", "TOOK", "PHASE", ""}}
	var add func(span projections.TraceSpan, depth int)
	add = func(span projections.TraceSpan, depth int) {
		rows = append(rows, []string{
			strings.Repeat("  ", depth) + cut(span.Name, 60), span.Start.Sub(run.Start).Round(time.Millisecond).String(),
			span.End.Sub(span.Start).Round(time.Millisecond).String(), string(span.Phase), barOf(span, run),
		})
		slices.SortStableFunc(inside[span.ID], func(a, b projections.TraceSpan) int { return a.Start.Compare(b.Start) })
		for _, inner := range inside[span.ID] {
			add(inner, depth+1)
		}
	}
	add(run, 0)
	fmt.Fprintln(out, "Trace", printable(run.TraceID))
	printTable(out, rows)
}

func barOf(span, run projections.TraceSpan) string {
	const width = 40
	column := func(at time.Time) int {
		return min(max(int(width*float64(at.Sub(run.Start))/float64(max(run.End.Sub(run.Start), 1))), 0), width-1)
	}
	mark := "█"
	if span.Phase == "" {
		mark = "░"
	}
	return strings.Repeat(" ", column(span.Start)) + strings.Repeat(mark, 1+column(span.End)-column(span.Start))
}
