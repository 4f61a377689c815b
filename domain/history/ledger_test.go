package history_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

var (
	midnight = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	twoCores = &events.Requests{
		MilliCPU: 2000, MemoryBytes: 1 << 30, Devices: map[string]int64{"nvidia.com/gpu": 1, "nvidia.com/gpumem": 4000},
	}
)

// books is a workflow whose events are given with their time after midnight.
type books struct {
	*history.Workflow
	t *testing.T
}

func newBooks(t *testing.T, root events.NodeType) books {
	b := books{history.New(events.Stream{Name: "job"}), t}
	return b.at(0, events.WorkflowSubmitted{Outline: &events.Outline{}}, events.WorkflowStarted{},
		events.NodeStarted{Placement: events.Placement{Node: "job"}, Type: root, Pod: "job"})
}

func (b books) at(after time.Duration, happened ...events.Event) books {
	for _, event := range happened {
		b.Apply(events.Record{Version: b.Version + 1, Time: midnight.Add(after), Event: event})
		require.Empty(b.t, b.Fault)
	}
	return b
}

func startOf(node, parent string, nodeType events.NodeType) events.NodeStarted {
	return events.NodeStarted{Placement: events.Placement{Node: node, Parent: parent}, Type: nodeType, Pod: node}
}

func ranBetween(node string, scheduled, exited time.Duration) events.NodeEnd {
	return events.NodeEnd{Node: node, Footprint: events.Footprint{
		Requests: twoCores, ScheduledAt: midnight.Add(scheduled), ExitedAt: midnight.Add(exited),
	}}
}

// held is the entry for twoCores.
func held(hour int, fate history.Fate, steps int64, length time.Duration) history.Entry {
	millis := length.Milliseconds()
	return history.Entry{Hour: midnight.Add(time.Duration(hour) * time.Hour), Fate: fate, Amounts: history.Amounts{
		Steps: steps, Time: millis, CPU: 2000 * millis, Memory: 1024 * millis, GPU: millis,
	}}
}

func TestAStepIsChargedForTheTimeThatItHadAMachine(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	for name, c := range map[string]struct{ scheduled, exited, recorded, want time.Duration }{
		"it waited to be scheduled":     {20 * s, 30 * s, 30*s + 400*ms, 10*s + 400*ms},
		"within one second":             {0, 0, 300 * ms, 300 * ms},
		"its end was recorded late":     {0, 4 * s, 600 * s, 5 * s},
		"a worker's times are exact":    {1200 * ms, 1204 * ms, 1300 * ms, 4 * ms},
		"its machine's clock is behind": {10 * s, -60 * s, 12 * s, 2 * s},
		"the cluster's clock is ahead":  {900 * s, 903 * s, 3 * s, 3 * s},
		"no time at all":                {500 * ms, 500 * ms, 500 * ms, ms},
	} {
		b := newBooks(t, events.NodePod)
		b.at(c.recorded, events.NodeSucceeded{NodeEnd: ranBetween("job", c.scheduled, c.exited)}, events.WorkflowSucceeded{})
		assert.Equal(t, []history.Entry{held(0, history.FateKept, 1, c.want)}, b.Ledger.Since(0), name)
	}
}

func TestAPodThatHadNoMachineCostsNothing(t *testing.T) {
	b := newBooks(t, events.NodePod).at(0, events.PodCreated{Node: "job", UID: "u", Footprint: events.Footprint{Requests: twoCores}})
	b.at(time.Hour, events.NodeFailed{NodeEnd: events.NodeEnd{Node: "job"}}, events.WorkflowFailed{})
	assert.Empty(t, b.Ledger.Since(0))
}

func TestALongStepIsDividedAmongItsHours(t *testing.T) {
	for _, end := range []events.Event{events.NodeErrored{NodeEnd: events.NodeEnd{Node: "job"}}, events.WorkflowAbandoned{}} {
		running := events.PodRunning{Node: "job", Footprint: events.Footprint{Requests: twoCores, ScheduledAt: midnight.Add(45 * time.Minute)}}
		b := newBooks(t, events.NodePod).at(46*time.Minute, running).at(130*time.Minute, end)
		assert.Equal(t, []history.Entry{
			held(0, history.FateFailed, 0, 15*time.Minute), held(1, history.FateFailed, 0, time.Hour),
			held(2, history.FateFailed, 1, 10*time.Minute),
		}, b.Ledger.Since(0))
	}
}

func TestAStepOfAWorkerIsChargedFromItsAssignment(t *testing.T) {
	b := newBooks(t, events.NodePod).at(0, events.WorkerRequested{Node: "job"})
	b.at(time.Second, events.WorkerAssigned{Node: "job", Host: "a"}, events.PodRunning{
		Node: "job", Footprint: events.Footprint{Requests: &events.Requests{MilliCPU: 1}},
	}, events.WorkerDeclined{Node: "job"})
	b.at(5*time.Second, events.WorkerAssigned{Node: "job", Host: "b"})
	b.at(7*time.Second, events.NodeSucceeded{NodeEnd: ranBetween("job", 0, 7*time.Second)}, events.WorkflowSucceeded{})
	assert.Equal(t, []history.Entry{held(0, history.FateKept, 1, 2*time.Second)}, b.Ledger.Since(0))
}

func TestWorkThatARetryReplacesChangesItsFate(t *testing.T) {
	const m = time.Minute
	b := newBooks(t, events.NodeRetry).at(0, startOf("job(0)", "job", events.NodeDAG), startOf("good", "job(0)", events.NodePod),
		startOf("bad", "job(0)", events.NodePod))
	b.at(2*m, events.NodeSucceeded{NodeEnd: ranBetween("good", 0, 2*m)}).at(3*m, events.NodeFailed{NodeEnd: ranBetween("bad", 0, 3*m)})
	assert.Equal(t, []history.Entry{held(0, history.FateFailed, 1, 3*m), held(0, history.FateKept, 1, 2*m)}, b.Ledger.Since(0))

	b.at(4*m, startOf("job(1)", "job", events.NodePod))
	b.at(8*m, events.NodeFailed{NodeEnd: ranBetween("job(1)", 4*m, 8*m)}, events.WorkflowFailed{})
	assert.Equal(t, []history.Entry{
		held(0, history.FateFailed, 1, 4*m), held(0, history.FateKept, 0, 0), held(0, history.FateRetried, 2, 5*m),
	}, b.Ledger.Since(0))

	before := b.Version
	b.at(9*m, events.WorkflowRetried{Removed: []string{"job"}})
	assert.Equal(t, []history.Entry{held(0, history.FateFailed, 0, 0), held(0, history.FateRetried, 3, 9*m)}, b.Ledger.Since(before))
}

func TestShortStepsAreEnteredAMinuteAtATime(t *testing.T) {
	b, writes := newBooks(t, events.NodeDAG), 0
	for step := range time.Duration(150) {
		name, before := (step * time.Second).String(), b.Version
		b.at(step*time.Second, startOf(name, "job", events.NodePod))
		b.at((step+1)*time.Second, events.NodeSucceeded{NodeEnd: ranBetween(name, step*time.Second, (step+1)*time.Second)})
		writes += len(b.Ledger.Since(before))
	}
	assert.Equal(t, 2, writes)
	b.at(150*time.Second, events.WorkflowSucceeded{})
	assert.Equal(t, []history.Entry{held(0, history.FateKept, 150, 150*time.Second)}, b.Ledger.Since(0))
}

func TestAShortStepIsEnteredBeforeAWaitForApproval(t *testing.T) {
	b := newBooks(t, events.NodeDAG).at(0, startOf("build", "job", events.NodePod))
	b.at(time.Second, events.NodeSucceeded{NodeEnd: ranBetween("build", 0, time.Second)}, startOf("approve", "job", events.NodeSuspend))
	assert.Equal(t, []history.Entry{held(0, history.FateKept, 1, time.Second)}, b.Ledger.Since(0))
}

func TestStepsWithoutRequestsOnRecordAreEstimatedFromResourcesDuration(t *testing.T) {
	want := history.Amounts{Steps: 1, Estimated: 1, Time: 10_000, CPU: 2000 * 10_000, Memory: 1000 * 10_000, GPU: 10_000}
	usage := map[string]int64{"cpu": 20, "memory": 100, "nvidia.com/gpu": 10}
	b := newBooks(t, events.NodePod)
	b.at(10*time.Second, events.NodeSucceeded{NodeEnd: events.NodeEnd{Node: "job", Usage: usage}}, events.WorkflowSucceeded{})
	assert.Equal(t, []history.Entry{{Hour: midnight, Fate: history.FateKept, Amounts: want}}, b.Ledger.Since(0))

	const ran = `"type": "Pod", "phase": "Failed", "startedAt": "2030-01-01T00:00:00Z", "finishedAt": "2030-01-01T00:00:10Z",
		"resourcesDuration": {"cpu": 20, "memory": 100, "nvidia.com/gpu": 10}`
	imported := books{history.New(events.Stream{Name: "job"}), t}.at(48*time.Hour, events.WorkflowImported{
		Phase: events.Failed, Nodes: json.RawMessage(`{"r": {"name": "job", "type": "Retry", "children": ["a", "b"]},
			"a": {"name": "job(0)", ` + ran + `}, "b": {"name": "job(1)", ` + ran + `}}`),
	})
	assert.Equal(t, []history.Entry{
		{Hour: midnight, Fate: history.FateFailed, Amounts: want}, {Hour: midnight, Fate: history.FateRetried, Amounts: want},
	}, imported.Ledger.Since(0))
}
