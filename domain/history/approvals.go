package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// approvals are the Suspend nodes without a duration, from the oldest that has not finished.
type approvals []*Node

// apply follows the tree, which has the event already.
func (a *approvals) apply(event events.Event, tree *Tree) {
	if e, isStart := event.(events.NodeStarted); isStart && e.Type == events.NodeSuspend && e.ResumeAfter == nil {
		*a = append(*a, tree.Nodes[len(tree.Nodes)-1])
	}
	for len(*a) > 0 && (*a)[0].Finished() {
		*a = (*a)[1:]
	}
}

// Approvals are the oldest Suspend nodes that only a person can end, at most limit of them. There are none for a
// workflow that was submitted at format level 1, whose stored listing does not say so, and must agree with its events.
func (w *Workflow) Approvals(limit int) (waiting []*Node) {
	if w.Finished() || !w.Live || w.legacy != nil {
		return nil
	}
	for i := 0; i < len(w.approvals) && len(waiting) < limit; i++ {
		if w.approvals[i].Phase == events.Running {
			waiting = append(waiting, w.approvals[i])
		}
	}
	return waiting
}

// noteSubmitter keeps who has chosen what the workflow runs, or the values that it runs with.
func (w *Workflow) noteSubmitter(event events.Event, actor string) {
	hasChosen := false
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		hasChosen = true
	case events.WorkflowRetried:
		hasChosen = len(e.Parameters) > 0 || e.Redefinition != nil
	}
	if hasChosen && !slices.Contains(w.Submitters, actor) {
		w.Submitters = append(w.Submitters, actor)
	}
}

// Approver is somebody who would end a wait.
type Approver struct {
	Name   string
	Groups []string
}

// Bar says why the rules do not let the approver decide, or gives "". It leaves NeedsReason to the caller.
func (a Approver) Bar(rules *events.ApprovalRules, submitters []string) string {
	isOwn := func(group string) bool { return slices.Contains(a.Groups, group) }
	switch {
	case rules == nil:
	case a.Name == events.ActorBridge:
		return "an edit of the Kubernetes object does not say who made it"
	case len(rules.Groups) > 0 && !slices.ContainsFunc(rules.Groups, isOwn):
		return fmt.Sprintf("%s is not in the group %s", a.Name, strings.Join(rules.Groups, " or "))
	case rules.NotSubmitter && slices.Contains(submitters, a.Name):
		return a.Name + " has submitted the workflow, or changed it in a retry"
	}
	return ""
}

// DescribeApprovers says whom the rules ask for.
func DescribeApprovers(rules *events.ApprovalRules) string {
	who := "a person"
	if rules != nil && len(rules.Groups) > 0 {
		who = "a member of " + strings.Join(rules.Groups, " or ")
	}
	if rules != nil && rules.NotSubmitter {
		who += " other than the submitter"
	}
	return who
}
