package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
)

func approveCommand() *cobra.Command {
	return decisionCommand("approve", "Let a step that waits for a person succeed", "approved", events.Succeeded)
}

func rejectCommand() *cobra.Command {
	return decisionCommand("reject", "Fail a step that waits for a person", "rejected", events.Failed)
}

func decisionCommand(verb, short, done string, phase events.Phase) *cobra.Command {
	body := wire.SetRequest{Phase: phase}
	var outputs []string
	command := eachName(verb, short, done, func(ctx context.Context, s *session, name string) (_ client.Object, err error) {
		asked := body
		asked.OutputParameters, err = outputsText(outputs)
		if err == nil && asked.NodeFieldSelector == "" {
			asked.NodeFieldSelector, err = s.onlyApproval(ctx, name)
		}
		if err != nil {
			return client.Object{}, err
		}
		return s.put(ctx, name, "set", asked)
	})
	addSelectorFlag(command.Flags(), &body.NodeFieldSelector, "the step, if several wait")
	command.Flags().StringVarP(&body.Message, "message", "m", "", "say why; it is kept in the history")
	command.Flags().StringArrayVarP(&outputs, "output-parameter", "p", nil, "supply an output, as NAME=VALUE; may be repeated")
	return command
}

// onlyApproval selects the one step of a workflow that waits for a person.
func (s *session) onlyApproval(ctx context.Context, name string) (selector string, _ error) {
	explained, err := s.Explain(ctx, events.KindWorkflow, name)
	if err != nil {
		return "", err
	}
	var choices []string
	for _, approval := range explained.Approvals {
		choices = append(choices, fmt.Sprintf("id=%s for %s", approval.ID, printable(approval.Step)))
	}
	switch len(choices) {
	case 0:
		return "", fmt.Errorf("no step of %s waits for a person", name)
	case 1:
		return "id=" + explained.Approvals[0].ID, nil
	}
	return "", fmt.Errorf("several steps of %s wait; choose with --node-field-selector: %s", name, strings.Join(choices, ", "))
}
