package history

import (
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Timing is when a workflow should finish, and how long it is likely to take.
type Timing struct {
	// FinishWithin is the wakeline.io/finish-within that holds. Due is zero without a deadline.
	FinishWithin string
	Due          events.Due
	// Late says that Due has been missed. WasLate stays set through a retry.
	Late, WasLate bool
	// Estimate is nil without an earlier run.
	Estimate *events.Estimate
}

func (t *Timing) apply(event events.Event) {
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		*t = Timing{FinishWithin: e.FinishWithin, Due: e.Due, Late: e.Late, WasLate: e.Late, Estimate: e.Estimate}
	case events.WorkflowLate:
		t.Late, t.WasLate = true, true
	case events.WorkflowRetried:
		t.Due, t.Late = e.Due, false
	}
}

// ExpectedFinish is zero unless the workflow is running and has an estimate. A retry does only part of the work, so it
// has none.
func (w *Workflow) ExpectedFinish() time.Time {
	if w.Timing.Estimate == nil || w.Phase != events.Running || len(w.EarlierRuns) > 0 {
		return time.Time{}
	}
	return w.StartedAt.Add(time.Duration(w.Timing.Estimate.Seconds) * time.Second).UTC()
}

// EstimatedSeconds is how long the node is likely to take, or 0.
func (t *Timing) EstimatedSeconds(n *Node) int64 {
	if t.Estimate == nil || len(t.Estimate.Nodes) == 0 {
		return 0
	}
	return t.Estimate.Nodes[n.EstimateKey()]
}

// EstimateKey names a node by its place in the manifest. The items of a loop share one, as do attempts, so it holds
// none of a run's data.
func (n *Node) EstimateKey() string {
	switch {
	case n.Owner != nil:
		return n.Owner.EstimateKey() + ".hooks." + n.Hook
	case n.Parent == nil:
		return ""
	case n.IsAttempt() || n.Parent.Type == events.NodeTaskGroup:
		return n.Parent.EstimateKey() + "()"
	case n.Type == events.NodeStepGroup:
		return n.Parent.EstimateKey() + "[" + strconv.Itoa(n.Position) + "]"
	case n.Type == events.NodeContainer:
		return n.Parent.EstimateKey() + strings.TrimPrefix(n.Name, n.Parent.Name)
	}
	return n.Parent.EstimateKey() + "." + n.StepName()
}
