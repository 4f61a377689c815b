package projections_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestEachNodeIsToldToRunOnceAndThenToEnd(t *testing.T) {
	teller, stream := projections.NewNodeEvents(true), events.Stream{UID: "uid", Kind: events.KindWorkflow, Name: "w"}
	start := func(name string, kind events.NodeType) events.Event {
		return events.NodeStarted{Placement: events.Placement{Node: name, ID: name + "-id"}, Type: kind}
	}
	var told []string
	names := map[string]bool{}
	for version, event := range []events.Event{
		start("w", events.NodeDAG), start("a", events.NodePod), start("b", events.NodePod),
		events.PodCreated{Node: "a", Pod: "pod-a", UID: "pod"}, events.PodRunning{Node: "a"},
		events.NodeSucceeded{NodeEnd: events.NodeEnd{Node: "a"}},
		events.NodeErrored{NodeEnd: events.NodeEnd{Node: "b", Message: "refused"}},
		events.NodeFailed{NodeEnd: events.NodeEnd{Node: "before-a-restart"}},
	} {
		for _, each := range teller.Tell(stream, events.Record{Version: version, Event: event}) {
			id := each.Annotations["workflows.argoproj.io/node-id"]
			told = append(told, fmt.Sprint(each.Type, " ", each.Reason, " ", each.InvolvedObject.Name, " ", id, ": ", each.Message))
			names[each.Name] = true
		}
	}
	assert.Equal(t, []string{
		"Normal WorkflowNodeRunning w w-id: Running node w",
		"Normal WorkflowNodeRunning pod-a a-id: Running node a",
		"Normal WorkflowNodeSucceeded pod-a a-id: Succeeded node a",
		"Normal WorkflowNodeRunning w b-id: Running node b",
		"Warning WorkflowNodeError w b-id: Error node b: refused",
		"Warning WorkflowNodeFailed w : Failed node before-a-restart",
	}, told)
	assert.Len(t, names, len(told))
}
