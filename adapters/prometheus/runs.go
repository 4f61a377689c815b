package prometheus

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// endedRuns counts each end in the replica that commits it, so the sum over replicas has each once.
type endedRuns struct{ *prometheus.CounterVec }

func newEndedRuns() endedRuns {
	ended := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "wakeline_workflows_ended_total", Help: "Runs whose end this replica has committed.",
	}, []string{"phase"})
	// A rate misses what a series has when it first appears.
	for _, phase := range []events.Phase{events.Succeeded, events.Failed, events.Error} {
		ended.WithLabelValues(string(phase))
	}
	return endedRuns{ended}
}

func (e endedRuns) count(change controller.Change) {
	for _, record := range change.Records {
		switch record.Event.(type) {
		case events.WorkflowSucceeded:
			e.WithLabelValues(string(events.Succeeded)).Inc()
		case events.WorkflowFailed:
			e.WithLabelValues(string(events.Failed)).Inc()
		case events.WorkflowErrored:
			e.WithLabelValues(string(events.Error)).Inc()
		case events.WorkflowAbandoned:
			// One that was halted in its clean-up has ended before.
			if change.Listing.FinishedAt.Equal(record.Time) {
				e.WithLabelValues(string(events.Error)).Inc()
			}
		}
	}
}
