package projections

import (
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// listedApprovals bounds those that a listing has.
const listedApprovals = 10

// Approval is a step that waits for a person.
type Approval struct {
	Step  string                `json:"step"`
	ID    string                `json:"id"`
	Since time.Time             `json:"since"`
	Rules *events.ApprovalRules `json:"rules,omitempty"`
}

// Approvals are the oldest of a workflow's, with who has submitted it.
type Approvals struct {
	Waiting    []Approval `json:"waiting"`
	Submitters []string   `json:"submitters"`
}

func approvalsOf(w *history.Workflow) (approvals Approvals) {
	for _, n := range w.Approvals(listedApprovals) {
		approvals.Waiting = append(approvals.Waiting, Approval{n.ShortName(), n.ID, n.StartedAt.UTC(), n.Approval})
		approvals.Submitters = w.Submitters
	}
	return approvals
}
