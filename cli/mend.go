package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// outputsText is NAME=VALUE pairs as Argo's routes take them.
func outputsText(pairs []string) (string, error) {
	values, err := wire.ParsePairs("--output-parameter", pairs)
	encoded, _ := json.Marshal(values) // Strings always encode.
	return string(encoded), err
}

func retryStepCommand() *cobra.Command {
	var body wire.ResumeRequest
	command := eachName("retry", "Run failed steps again, while the rest of the workflow goes on", "retried",
		func(ctx context.Context, s *session, name string) (client.Object, error) {
			return s.put(ctx, name, "retry-steps", body)
		})
	command.Example = "  wakeline node retry etl --node-field-selector displayName=load"
	addSelectorFlag(command.Flags(), &body.NodeFieldSelector, "the failed steps")
	return command
}

func markDoneCommand() *cobra.Command {
	var body wire.MarkDoneRequest
	var outputs []string
	command := eachName("done", "Mark failed steps as done, so that the workflow goes on after them", "marked",
		func(ctx context.Context, s *session, name string) (_ client.Object, err error) {
			body.OutputParameters, err = outputsText(outputs)
			if err != nil {
				return client.Object{}, err
			}
			return s.put(ctx, name, "mark-done", body)
		})
	command.Example = `  wakeline node done etl --node-field-selector displayName=load -p rows=120 -m "loaded by hand"`
	addSelectorFlag(command.Flags(), &body.NodeFieldSelector, "the failed steps")
	command.Flags().StringVarP(&body.Message, "message", "m", "", "say why; it is kept in the history")
	command.Flags().StringArrayVarP(&outputs, "output-parameter", "p", nil, "give an output, or result, as NAME=VALUE; may be repeated")
	return command
}

func retryCommand() *cobra.Command {
	var body wire.RetryRequest
	retry := func(ctx context.Context, s *session, name string) (client.Object, error) {
		asked := body
		if body.LatestTemplates {
			today, err := s.templateChanges(ctx, name)
			if err != nil {
				return client.Object{}, err
			}
			printTemplateChanges(s.err, name, today)
			asked.TemplatesDigest = today.Digest
		}
		return s.put(ctx, name, "retry", asked)
	}
	command := runAgainCommand("retry", "Run the failed steps of finished workflows again, in the same history",
		"retried", retry, &body.Parameters)
	command.Flags().BoolVar(&body.RestartSuccessful, "restart-successful", false,
		"also run the selected steps again, and all that came after them")
	addSelectorFlag(command.Flags(), &body.NodeFieldSelector, "the steps for --restart-successful")
	command.Flags().BoolVar(&body.LatestTemplates, "latest-templates", false,
		"take the stored templates as they are now, and print what has changed in them")
	return command
}

func templateChangesCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "template-changes NAME", Short: "Show what retry --latest-templates would change", Args: cobra.ExactArgs(1),
	}
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		today, err := s.templateChanges(ctx, names[0])
		if err != nil {
			return err
		}
		return s.show(today, func() { printTemplateChanges(s.out, names[0], today) })
	})
}

func (s *session) templateChanges(ctx context.Context, name string) (projections.TemplateChanges, error) {
	route := s.Route(events.KindWorkflow, name, "template-changes")
	return client.Call[projections.TemplateChanges](ctx, &s.Client, http.MethodGet, route, nil, nil)
}

func printTemplateChanges(out io.Writer, name string, today projections.TemplateChanges) {
	if len(today.Changes) == 0 {
		fmt.Fprintf(out, "No template of %s has changed.\n", name)
	}
	for _, change := range today.Changes {
		fmt.Fprintln(out, printable(change.Title())+":")
		printDiffLines(out, change.Diff)
	}
}
