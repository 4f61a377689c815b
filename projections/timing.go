package projections

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Timing says when a workflow should finish, and when it is likely to. Only EstimatedDuration, in seconds, is Argo's.
type Timing struct {
	EstimatedDuration int64      `json:"estimatedDuration,omitempty"`
	ExpectedFinishAt  time.Time  `json:"expectedFinishAt,omitzero"`
	Due               events.Due `json:"due,omitzero"`
	Late              bool       `json:"late,omitempty"`
}

// TimingOf is zero for a workflow with no deadline and no earlier run.
func TimingOf(w *history.Workflow) Timing {
	timing := Timing{ExpectedFinishAt: w.ExpectedFinish(), Due: w.Timing.Due, Late: w.Timing.Late}
	if estimate := w.Timing.Estimate; estimate != nil {
		timing.EstimatedDuration = estimate.Seconds
	}
	return timing
}

// Estimate is EstimatedDuration as a duration.
func (t Timing) Estimate() time.Duration { return time.Duration(t.EstimatedDuration) * time.Second }

// setAttentionLabels overrides what a manifest says of them.
func setAttentionLabels(labels map[string]string, w *history.Workflow) {
	delete(labels, spec.LabelLate)
	delete(labels, spec.LabelAwaits)
	if w.Timing.WasLate && w.Finished() {
		labels[spec.LabelLate] = spec.LateFinished
	} else if w.Timing.Late {
		labels[spec.LabelLate] = spec.LateUnfinished
	}
	if len(w.Approvals(1)) > 0 {
		labels[spec.LabelAwaits] = spec.AwaitsApproval
	}
}

// Family is the runs of one cron or one stored template in a namespace. They have its label.
type Family struct{ Namespace, Label, Name string }

// LabelOfRuns is the label that the runs of a cron, a stored template or a binding have.
func LabelOfRuns(kind events.Kind) string {
	return map[events.Kind]string{
		events.KindCron: spec.LabelCron, events.KindTemplate: spec.LabelTemplate, events.KindClusterTemplate: spec.LabelClusterTemplate,
		events.KindBinding: spec.LabelBinding,
	}[kind]
}

// FamilyOf prefers the cron, whose runs also share their parameters. It is zero for a workflow that stands alone.
func FamilyOf(namespace string, labels map[string]string) Family {
	for _, label := range []string{spec.LabelCron, spec.LabelTemplate, spec.LabelClusterTemplate} {
		if name := labels[label]; name != "" {
			return Family{namespace, label, name}
		}
	}
	return Family{}
}

// TypicalRun is the one of median length, or of two the longer. There must be one.
func TypicalRun(successes []Listing) Listing {
	sorted := slices.SortedStableFunc(slices.Values(successes), func(a, b Listing) int {
		return cmp.Compare(secondsOf(a), secondsOf(b))
	})
	return sorted[len(sorted)/2]
}

// secondsOf goes by the times that a status shows, and is at least 1.
func secondsOf(finished Listing) int64 {
	var summary Summary
	_ = json.Unmarshal(finished.Status, &summary) // Without it, the run counts as short.
	return max(1, int64(summary.FinishedAt.Sub(summary.StartedAt.Time)/time.Second))
}

// mostEstimatedNodes bounds what an estimate adds to a workflow's first event.
const mostEstimatedNodes = 100

// EstimateFrom takes a run as the model for another. Without its history, the nodes have no estimates.
func EstimateFrom(run Listing, records []events.Record) *events.Estimate {
	estimate := &events.Estimate{From: events.Run{Name: run.Stream.Name, UID: run.Stream.UID}, Seconds: secondsOf(run)}
	longest := map[string]int64{}
	for _, n := range history.Fold(run.Stream, records).Nodes {
		key, seconds := n.EstimateKey(), int64(n.FinishedAt.Sub(n.StartedAt).Round(time.Second)/time.Second)
		hasRoom := len(longest) < mostEstimatedNodes || longest[key] > 0
		if n.Phase == events.Succeeded && seconds > longest[key] && hasRoom {
			longest[key] = seconds
		}
	}
	if len(longest) > 0 {
		estimate.Nodes = longest
	}
	return estimate
}
