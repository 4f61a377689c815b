// Package runtest makes a workflow's history with the rules alone, for the tests of what shows it.
package runtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Start is when a run is submitted, unless it says otherwise.
var Start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Work is a template for any step to run.
const Work = "{name: work, container: {image: tool, command: [work]}}"

// Loop is the spec of a DAG with a loop of that many items between two tasks.
func Loop(items int) string {
	return fmt.Sprintf(`{entrypoint: main, templates: [%s, {name: main, dag: {tasks: [{name: first, template: work},
  {name: each, template: work, depends: first, withSequence: {count: %d}}, {name: last, template: work, depends: each}]}}]}`, Work, items)
}

// Run is a workflow on a clock of its own.
type Run struct {
	*workflow.State
	History []events.Record
	Now     time.Time
}

// Submit takes a spec in YAML.
func Submit(t testing.TB, namespace, name, workflowSpec string, at time.Time) *Run {
	var manifest spec.Workflow
	require.NoError(t, yaml.Unmarshal([]byte("spec: "+workflowSpec), &manifest))
	submitted, err := workflow.Admit(manifest, spec.Pins{}, "seed")
	require.NoError(t, err)
	r := &Run{
		State: workflow.New(events.Stream{
			UID: uuid.NewString(), Kind: events.KindWorkflow, Namespace: namespace, Name: name,
		}),
		Now: at,
	}
	return r.After(0, workflow.Submit{Actor: "user", Event: submitted})
}

// After lets time pass, and then decides.
func (r *Run) After(wait time.Duration, inputs ...workflow.Input) *Run {
	r.Now = r.Now.Add(wait)
	r.History = append(r.History, r.Decide(r.Now, inputs...)...)
	return r
}

// Started is the news that a node's pod runs.
func Started(n *workflow.Node) workflow.PodSeen {
	return workflow.PodSeen{Observation: pod.Observation{Name: n.Pod.Name, UID: "uid", Host: "host", Started: true}}
}

// Exited is the news of its end.
func Exited(n *workflow.Node, code int) workflow.PodSeen {
	seen := Started(n)
	seen.End = pod.End{Phase: events.Succeeded, Exited: true}
	if code != 0 {
		seen.End = pod.End{Phase: events.Failed, Exited: true, ExitCode: code, Message: fmt.Sprint("exit code ", code)}
	}
	return seen
}

// Finish has pods queue for a second and run for a second, a batch at a time. Those of the nodes that are named fail.
func (r *Run) Finish(failing ...string) *Run {
	const batch = 150
	codes := map[string]int{}
	for _, name := range failing {
		codes[name] = 1
	}
	for next := 0; !r.Finished(); {
		var started, ended []workflow.Input
		for ; next < len(r.Nodes) && len(ended) < batch; next++ {
			if n := r.Nodes[next]; n.Pod != nil && !n.Finished() {
				started, ended = append(started, Started(n)), append(ended, Exited(n, codes[n.ShortName()]))
			}
		}
		r.After(time.Second, started...).After(time.Second, ended...)
	}
	return r
}

// AtLevelOne takes out of an event what the release did not record.
func AtLevelOne(event events.Event) events.Event {
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		e.Outline = nil
		return e
	case events.WorkflowStarted:
		for _, volume := range e.Volumes {
			e.Claims = append(e.Claims, volume.Name)
		}
		e.Volumes = nil
		return e
	case events.NodeStarted:
		e.Plan, e.PlanAt, e.Item, e.Hooked = nil, 0, nil, false
		return e
	case events.NodeFailed:
		e.Cause, e.Culprits = "", nil
		return e
	case events.WorkflowFailed:
		e.Cause, e.FailedStep = "", nil
		return e
	}
	return event
}
