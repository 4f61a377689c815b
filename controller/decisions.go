package controller

import (
	"time"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// decisions are those about one workflow that share a commit.
type decisions struct {
	state   *workflow.State
	now     time.Time
	records []events.Record

	// These are from before the first decision.
	expected             int
	wasFinished, wasLive bool
	finishedAt           time.Time
}

func decide(state *workflow.State, now time.Time, writable events.Level, inputs ...workflow.Input) *decisions {
	state.Writable = writable
	d := &decisions{state: state, now: now, expected: state.Version, wasFinished: state.Finished(), wasLive: state.Live}
	d.finishedAt = state.FinishedAt
	d.add(inputs...)
	return d
}

func (d *decisions) add(inputs ...workflow.Input) {
	d.records = append(d.records, d.state.Decide(d.now, inputs...)...)
}

// requestWorkers queues the steps that have just started, if they can share a pod.
func (d *decisions) requestWorkers(settings pod.Settings) {
	if requests := d.state.WorkerRequests(d.records, settings, d.now); len(requests) > 0 {
		d.add(requests...)
	}
}

func (d *decisions) change() Change {
	state := d.state
	change := Change{
		Stream: state.Stream, Expected: d.expected, Tip: &state.Tip, Records: d.records, WakeAt: state.NextWake(d.now),
	}
	// Realtime gauges count in memory, so whoever takes the workflow over must load it.
	change.Attended = !state.NextReminder(d.now).IsZero() || len(state.RealtimeGauges()) > 0
	change.Demands = pool.NamespaceWide(state.Demands())
	if len(d.records) > 0 {
		change.Listing = projections.OfWorkflow(state, d.expected)
	}
	// A retry may begin and end in one decision.
	hasOtherOutcome := state.Finished() != d.wasFinished || !state.FinishedAt.Equal(d.finishedAt)
	if state.Cron != "" && (hasOtherOutcome || state.Live != d.wasLive) {
		change.Nudge = []string{state.Cron}
	}
	return change
}
