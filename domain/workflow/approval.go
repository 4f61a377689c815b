package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Forbidden is a Refusal that another person would not get.
type Forbidden struct{ Refusal }

// Unwrap gives the Refusal.
func (f *Forbidden) Unwrap() error { return &f.Refusal }

func forbid(format string, args ...any) error {
	return &Forbidden{Refusal{fmt.Sprintf(format, args...)}}
}

// checkApprover covers a rejection and supplied values too: what follows the step may go on with either.
func checkApprover(run *facts, n *Node, by history.Approver) error {
	if bar := by.Bar(n.Approval, run.Submitters); bar != "" {
		return forbid("%s waits for %s, and %s", n.ShortName(), history.DescribeApprovers(n.Approval), bar)
	}
	return nil
}

func checkReason(n *Node, reason string) error {
	if n.Approval != nil && n.Approval.NeedsReason && strings.TrimSpace(reason) == "" {
		return refuse("message: %s needs a reason; `wakeline approve` and `wakeline reject` take one with --message", n.ShortName())
	}
	return nil
}

// checkEveryApproval is for an act whose values may lead the workflow round an approval, or change what has had one.
func checkEveryApproval(run *facts, by history.Approver) error {
	for _, routine := range run.Program.Approvals() {
		rules := routine.ApprovalRules()
		if bar := by.Bar(rules, run.Submitters); bar != "" {
			return forbid("the workflow has an approval, so only %s may mark a step as done, and %s", history.DescribeApprovers(rules), bar)
		}
	}
	return nil
}

var errSubmitterUnknown = errors.New(spec.AnnotationApprovalNotSubmitter + ": the workflow was submitted or changed as a " +
	"Kubernetes object, which does not say by whom; submit it through the API")

func checkSubmitterIsKnown(run *facts, rules *events.ApprovalRules) error {
	if rules != nil && rules.NotSubmitter && slices.Contains(run.Submitters, events.ActorBridge) {
		return errSubmitterUnknown
	}
	return nil
}

// checkApprovalsCanHold fails a workflow at its start, and not only once it gets to the step.
func checkApprovalsCanHold(run *facts) error {
	if !slices.Contains(run.Submitters, events.ActorBridge) {
		return nil
	}
	for _, routine := range run.Program.Approvals() {
		if err := checkSubmitterIsKnown(run, routine.ApprovalRules()); err != nil {
			return err
		}
	}
	return nil
}

// checkKeptApprovals keeps a retry that changes what runs from going on with an approval of what ran before.
func checkKeptApprovals(run *facts, plan *rerun) error {
	for _, n := range run.Nodes {
		if n.Approval != nil && n.Phase == events.Succeeded && !plan.removes(n) {
			return refuse("%s was approved for the workflow as it was; to change that, ask for the approval again with "+
				"--restart-successful --node-field-selector id=%s, or resubmit", n.ShortName(), n.ID)
		}
	}
	return nil
}
