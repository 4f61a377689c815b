package projections_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// tracedRun is a history whose times are in seconds.
type tracedRun struct {
	*projections.Trace
	version int
}

func newTracedRun() *tracedRun {
	r := &tracedRun{Trace: projections.NewTrace(events.Stream{UID: "0a1b2c3d-0000-4000-8000-00000000000f", Name: "etl-x7k2q"})}
	r.at(0, events.WorkflowSubmitted{Manifest: []byte(`{"metadata": {"generateName": "etl-"}}`), Outline: &events.Outline{}})
	return r
}

func (r *tracedRun) at(second int64, happened ...events.Event) {
	for _, event := range happened {
		r.version++
		r.Apply(events.Record{Version: r.version, Time: time.Unix(second, 0), Event: event})
	}
}

// outline fails unless each span has an ID of its own, and comes after its parent.
func (r *tracedRun) outline(t *testing.T, now int64) (lines, ids []string) {
	depths := map[string]int{"": -1}
	for span := range r.Spans(time.Unix(now, 0)) {
		require.Contains(t, depths, span.Parent)
		require.NotContains(t, depths, span.ID)
		depths[span.ID], ids = depths[span.Parent]+1, append(ids, span.ID)
		line := fmt.Sprintf("%s %d-%d %s %s", span.Name, span.Start.Unix(), span.End.Unix(), span.Phase, span.Error)
		lines = append(lines, strings.Repeat("  ", depths[span.ID])+strings.TrimSpace(line))
	}
	return lines, ids
}

func nodeStarted(name, parent, template string, nodeType events.NodeType) events.NodeStarted {
	return events.NodeStarted{Placement: events.Placement{Node: name, ID: name, Parent: parent, Template: template}, Type: nodeType, Pod: name}
}

func TestATraceSaysWhereTheTimeWent(t *testing.T) {
	r := newTracedRun()
	r.at(0, events.LockRequested{Locks: []string{"/Parallelism/workflows"}}, events.LockAwaited{Request: 2})
	r.at(5, events.LockAcquired{Request: 2}, events.LockRequested{Locks: []string{"data/Mutex/db"}}, events.LockAwaited{Request: 5})
	retry := nodeStarted("r", "", "load", events.NodeRetry)
	retry.Held = true
	r.at(10, events.LockAcquired{Request: 5}, events.WorkflowStarted{}, retry,
		events.LockRequested{Node: "r", Locks: []string{"data/Mutex/gpu"}}, events.LockAwaited{Node: "r", Request: 10})
	r.at(20, events.LockAcquired{Node: "r", Request: 10}, events.NodeAdmitted{Node: "r"}, nodeStarted("r(0)", "r", "load", events.NodePod))
	r.at(23, events.PodRunning{Node: "r(0)"})
	r.at(30, events.NodeFailed{NodeEnd: events.NodeEnd{Node: "r(0)", Message: "exit \xff", ExitCode: new(1)}},
		events.RetryScheduled{Node: "r", DueAt: time.Unix(40, 0)})
	r.at(35, events.WorkflowSuspended{})
	r.at(40, events.BackoffElapsed{Node: "r"})
	r.at(42, events.WorkflowResumed{}, nodeStarted("r(1)", "r", "load", events.NodePod))

	lines, _ := r.outline(t, 44)
	assert.Equal(t, []string{
		"etl 0-44 Running",
		"  queued 0-10",
		"  lock 5-10",
		"  suspended 35-42",
		"  load 10-44 Running",
		"    lock 10-20",
		"    backoff 30-40",
		"    load 20-30 Failed exit \uFFFD",
		"      queued 20-23",
		"    load 42-44 Pending",
		"      queued 42-44",
	}, lines)
}

func TestARetriedWorkflowHasNewSpansForWhatRunsAgain(t *testing.T) {
	r := newTracedRun()
	failed := func(node string) events.Event {
		return events.NodeFailed{NodeEnd: events.NodeEnd{Node: node, ExitCode: new(1)}}
	}
	r.at(0, events.WorkflowStarted{}, nodeStarted("m", "", "main", events.NodeSteps), nodeStarted("m[0]", "m", "", events.NodeStepGroup),
		nodeStarted("good", "m[0]", "good", events.NodePod), nodeStarted("bad", "m[0]", "bad", events.NodePod))
	r.at(2, events.NodeSucceeded{NodeEnd: events.NodeEnd{Node: "good"}}, failed("bad"), failed("m[0]"), failed("m"), events.WorkflowFailed{})
	lines, first := r.outline(t, 9)
	assert.Equal(t, []string{"etl 0-2 Failed Failed", "  main 0-2 Failed Failed", "    good 0-2 Succeeded", "    bad 0-2 Failed Failed"}, lines)

	r.at(10, events.WorkflowRetried{Removed: []string{"bad"}, Reopened: []string{"m", "m[0]"}}, events.WorkflowStarted{},
		nodeStarted("bad", "m[0]", "bad", events.NodePod), events.PodRunning{Node: "bad"})
	lines, second := r.outline(t, 11)
	assert.Equal(t, []string{"etl 10-11 Running", "  main 10-11 Running", "    bad 10-11 Running"}, lines)
	assert.False(t, slices.ContainsFunc(second, func(id string) bool { return slices.Contains(first, id) }))
}
