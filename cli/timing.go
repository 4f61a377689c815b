package cli

import (
	"github.com/wakeline/wakeline/projections"
)

// timingFacts say when a workflow is due, and when it is expected to end.
func timingFacts(timing projections.Timing) (facts [][]string) {
	if due := timing.Due; !due.At.IsZero() {
		heading := "Due:"
		if timing.Late {
			heading = "Late since:"
		}
		facts = append(facts, []string{heading, whenIs(due.At) + ", by " + due.Rule})
	}
	if timing.EstimatedDuration > 0 {
		facts = append(facts, []string{"Usually takes:", timing.Estimate().String()})
	}
	if !timing.ExpectedFinishAt.IsZero() {
		facts = append(facts, []string{"Expected end:", whenIs(timing.ExpectedFinishAt)})
	}
	return facts
}

// blame prefers the step that failed a workflow to Argo's message, which names only the ID of a child of the root.
func blame(step *projections.ListedStep, message string) string {
	if step == nil {
		return message
	}
	return step.Name + ": " + step.Message
}

// listedMessage puts lateness and a waiting approval before a workflow's message.
func listedMessage(status projections.ListedStatus) string {
	message := blame(status.FailedStep, status.Message)
	if message == "" && len(status.Approvals.Waiting) > 0 {
		message = status.Approvals.Waiting[0].Step + " waits for approval"
	}
	switch {
	case !status.Late:
		return message
	case message == "":
		return "late"
	}
	return "late; " + message
}
