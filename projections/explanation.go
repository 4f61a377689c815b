package projections

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

const maxWaits, maxLostLogs = 100, 50

// Explanation says what a workflow or a cron is waiting for, since when, and what happens next.
type Explanation struct {
	Kind    events.Kind `json:"kind"`
	Name    string      `json:"name"`
	Phase   string      `json:"phase"`
	Message string      `json:"message,omitempty"`
	// Cause is set on a workflow that has failed, and FailedStep if that began in a step.
	Cause      events.Cause       `json:"cause,omitempty"`
	FailedStep *events.FailedStep `json:"failedStep,omitempty"`
	Timing
	// Waits has the troubled ones first. Omitted counts those that did not fit.
	Waits   []explain.Wait `json:"waits"`
	Omitted int            `json:"omitted,omitempty"`
	// Warnings say where a step runs in a way that its author may not expect, or has lost its log.
	Warnings []events.NodeWarned `json:"warnings,omitempty"`
	// Approvals are the oldest of the steps that wait for a person.
	Approvals []Approval `json:"approvals,omitempty"`
	// Chain is set if it comes after other runs or crons, or others come after it.
	Chain *Chain `json:"chain,omitempty"`
	// NextLook is the stored wake time: Wakeline looks again by then, whatever happens.
	NextLook time.Time `json:"nextLook,omitzero"`
}

// ExplainWorkflow gives a workflow's explanation.
func ExplainWorkflow(s Standing, now, wakeAt time.Time, locks ...*lock.State) Explanation {
	w := s.History()
	explanation := explanationOf(w.Stream, s.Explain(now, wakeAt, locks...), wakeAt)
	explanation.Phase, explanation.Message = string(w.Phase), w.Message
	explanation.Cause, explanation.FailedStep, explanation.Timing = w.Cause, w.FailedStep, TimingOf(w)
	explanation.Warnings, explanation.Approvals = slices.Concat(w.Warnings, lostLogs(w)), approvalsOf(w).Waiting
	return explanation
}

// lostLogs are warnings about the first nodes whose logs were not kept whole.
func lostLogs(w *history.Workflow) (lost []events.NodeWarned) {
	for _, n := range slices.Concat(w.Nodes, w.EarlierNodes()) {
		if n.Pod != nil && n.Pod.LogProblem != "" && len(lost) < maxLostLogs {
			lost = append(lost, events.NodeWarned{Node: n.Name, Warning: n.Pod.LogProblem})
		}
	}
	return lost
}

// ExplainCron gives a cron's explanation.
func ExplainCron(s *cron.State, wakeAt time.Time) Explanation {
	explanation := explanationOf(s.Stream, s.Explain(), wakeAt)
	explanation.Phase = cronStatusOf(s, 0).Phase
	return explanation
}

func explanationOf(stream events.Stream, waits []explain.Wait, wakeAt time.Time) Explanation {
	troubled := slices.DeleteFunc(slices.Clone(waits), func(wait explain.Wait) bool { return !wait.Trouble })
	calm := slices.DeleteFunc(waits, func(wait explain.Wait) bool { return wait.Trouble })
	all := append(append([]explain.Wait{}, troubled...), calm...)
	shown := min(len(all), maxWaits)
	return Explanation{
		Kind: stream.Kind, Name: stream.Name, Waits: all[:shown], Omitted: len(all) - shown, NextLook: wakeAt,
	}
}
