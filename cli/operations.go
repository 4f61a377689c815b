package cli

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
)

func (s *session) put(ctx context.Context, name, action string, body any) (client.Object, error) {
	return client.Call[client.Object](ctx, &s.Client, http.MethodPut, s.Route(events.KindWorkflow, name, action), nil, body)
}

func addSelectorFlag(flags *pflag.FlagSet, selector *string, what string) {
	flags.StringVar(selector, "node-field-selector", "", what+", as in displayName=approve")
}

func resumeCommand() *cobra.Command {
	var body wire.ResumeRequest
	command := eachName("resume", "Resume workflows, and their waiting suspend steps", "resumed",
		func(ctx context.Context, s *session, name string) (client.Object, error) {
			return s.put(ctx, name, "resume", body)
		})
	addSelectorFlag(command.Flags(), &body.NodeFieldSelector, "resume only the suspend steps that match")
	return command
}

func stopCommand() *cobra.Command {
	var body wire.StopRequest
	command := eachSelected(events.KindWorkflow, "stop", "Stop workflows, and run their exit handlers", "stopping",
		func(ctx context.Context, s *session, name string) (client.Object, error) {
			return s.put(ctx, name, "stop", body)
		})
	addSelectorFlag(command.Flags(), &body.NodeFieldSelector, "only fail the suspend steps that match")
	command.Flags().StringVarP(&body.Message, "message", "m", "", "say why")
	return command
}

func nodeCommand() *cobra.Command {
	var body wire.SetRequest
	var outputs []string
	set := eachName("set", "Give waiting suspend steps their values, or end them", "set",
		func(ctx context.Context, s *session, name string) (_ client.Object, err error) {
			body.OutputParameters, err = outputsText(outputs)
			if err != nil {
				return client.Object{}, err
			}
			return s.put(ctx, name, "set", body)
		})
	set.Example = "  wakeline node set release --node-field-selector displayName=approve -p target=staging --phase Succeeded"
	addSelectorFlag(set.Flags(), &body.NodeFieldSelector, "the suspend steps to set")
	set.Flags().StringVar((*string)(&body.Phase), "phase", "", "end them as Succeeded, Failed or Error")
	set.Flags().StringVarP(&body.Message, "message", "m", "", "their message")
	set.Flags().StringArrayVarP(&outputs, "output-parameter", "p", nil, "supply an output, as NAME=VALUE; may be repeated")
	command := &cobra.Command{Use: "node", Short: "Act on a workflow's steps"}
	command.AddCommand(set, retryStepCommand(), markDoneCommand())
	return command
}

func resubmitCommand() *cobra.Command {
	var body wire.ResubmitRequest
	resubmit := func(ctx context.Context, s *session, name string) (client.Object, error) {
		return s.put(ctx, name, "resubmit", body)
	}
	command := runAgainCommand("resubmit", "Submit copies of workflows", "submitted", resubmit, &body.Parameters)
	command.Flags().BoolVar(&body.Memoized, "memoized", false, "take over the outputs of the steps that succeeded")
	return command
}

func runAgainCommand(
	verb, short, done string, act func(context.Context, *session, string) (client.Object, error), parameters *[]string,
) *cobra.Command {
	var wait waiting
	command := &cobra.Command{Use: verb + " NAME...", Short: short}
	chosen := addTargets(command, events.KindWorkflow)
	addParameterFlag(command.Flags(), parameters)
	wait.addFlags(command.Flags())
	return remote(command, func(ctx context.Context, s *session, named []string) error {
		names, err := chosen.resolve(ctx, s, named)
		if err != nil {
			return err
		}
		var started []client.Object
		var refusals []error
		for i := 0; i < len(names) && ctx.Err() == nil; i++ {
			if object, err := act(ctx, s, names[i]); err != nil {
				refusals = append(refusals, err)
			} else {
				started = append(started, object)
			}
		}
		return s.report(ctx, started, done, wait, errors.Join(refusals...))
	})
}
