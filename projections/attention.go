package projections

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// The kinds of concern that are not trouble: Wakeline and the cluster are doing their part. The first two are a workflow's.
const (
	ConcernLate      = "Late"
	ConcernApproval  = "AwaitsApproval"
	ConcernTickLate  = "TickLate"
	ConcernRunFailed = "LastRunFailed"
)

// Flagged selects the workflows that have a label. With a Value, it selects only live ones.
type Flagged struct{ Label, Value string }

// besideTrouble gives a cron's Concern, and says that an unfinished workflow is late or waits for a person.
func besideTrouble(listing Listing) (concerns []Concern) {
	if listing.Stream.Kind == events.KindCron {
		var status CronStatus
		if json.Unmarshal(listing.Status, &status) == nil && status.Concern != nil {
			return []Concern{{listing.Stream, *status.Concern}}
		}
	}
	if listing.Stream.Kind != events.KindWorkflow || !listing.Live || listing.Phase.Finished() {
		return nil
	}
	var status ListedStatus
	if listing.Labels[spec.LabelLate] != "" || listing.Labels[spec.LabelAwaits] != "" {
		_ = json.Unmarshal(listing.Status, &status) // This package has written it.
	}
	if status.Late {
		late := explain.Trouble{Kind: ConcernLate, Reason: lateReason(status.Summary), Since: status.Due.At}
		concerns = append(concerns, Concern{listing.Stream, late})
	}
	if waiting := status.Approvals.Waiting; len(waiting) > 0 {
		approval := waiting[0]
		concerns = append(concerns, Concern{listing.Stream, explain.Trouble{
			Kind: ConcernApproval, Subject: approval.Step, Since: approval.Since,
			Reason: "the step " + approval.Step + " waits for " + history.DescribeApprovers(approval.Rules),
		}})
	}
	return concerns
}

func lateReason(status Summary) string {
	stands := "has not started"
	if status.Phase == events.Running {
		stands = "is still running"
	}
	return strings.TrimSuffix(fmt.Sprintf("it has missed %s, and %s: %s", status.Due.Rule, stands, status.Message), ": ")
}

// CronConcern is nil unless a tick is late or the last run failed.
func CronConcern(s *cron.State) *explain.Trouble {
	late := s.LateTick()
	if late == nil {
		return failedRunOf(s)
	}
	reason := fmt.Sprintf("it has missed %s without a run, because %s", late.Due.Rule, late.Reason)
	return &explain.Trouble{Kind: ConcernTickLate, Reason: reason, Since: late.Due.At}
}

// failedRunOf is nil for a cron that somebody has suspended, and so has seen to.
func failedRunOf(s *cron.State) *explain.Trouble {
	last := s.LastRun
	if !last.Phase.Unsuccessful() || !s.Live || !s.SuspendedAt.IsZero() {
		return nil
	}
	reason := last.Name + " has failed"
	if last.Phase == events.Error {
		reason = last.Name + " has ended in Error"
	}
	return &explain.Trouble{Kind: ConcernRunFailed, Subject: last.Name, Reason: reason, Since: last.FinishedAt.UTC()}
}
