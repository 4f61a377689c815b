//go:build cluster

package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

const labelPersisted = "pipeline/persistedFinalState"

// pipelines does to a Workflow object what Kubeflow Pipelines' API server and its persistence agent do.
type pipelines struct {
	bridged
	name string
	// reported is the object as it was last reported. A retry is made from that, and not from the cluster's.
	reported []byte
}

// report keeps a copy of a finished run, and then labels the object.
func (p *pipelines) report(phase events.Phase) mirror {
	ended := p.awaitPhase(p.name, phase)
	require.NotZero(p.T, ended.Status.FinishedAt)
	var err error
	p.reported, err = json.Marshal(ended)
	require.NoError(p.T, err)
	p.says("", "kubectl", `patch wf/`+p.name+` --type merge -p {"metadata":{"labels":{"`+labelPersisted+`":"true"}}}`)
	return ended
}

func (p *pipelines) terminate() {
	p.says("", "kubectl", `patch wf/`+p.name+` --type merge -p {"spec":{"activeDeadlineSeconds":0}}`)
}

// retry deletes the pods that failed, and writes the copy back as Running. It creates the object if that has gone.
func (p *pipelines) retry() {
	var copied mirror
	require.NoError(p.T, json.Unmarshal(p.reported, &copied))
	meta, status := &copied.Metadata, &copied.Status
	delete(meta.Labels, spec.LabelCompleted)
	delete(meta.Labels, labelPersisted)
	meta.Labels[spec.LabelPhase] = string(events.Running)
	status.Phase, status.Message, status.FinishedAt = events.Running, "", metav1.Time{}
	status.Conditions = []projections.Condition{{Type: "Completed", Status: "False"}}
	copied.Spec = []byte(strings.Replace(string(copied.Spec), `"activeDeadlineSeconds":0,`, "", 1))
	maps.DeleteFunc(status.Nodes, func(_ string, n *projections.Node) bool {
		require.True(p.T, n.Phase.Finished(), "it refuses to retry a run with a node that has not ended")
		isKept := n.Phase == events.Succeeded || n.Phase == events.Skipped || n.Type == events.NodeDAG
		return !isKept || strings.HasPrefix(n.Name, p.name+".onExit")
	})
	for _, n := range status.Nodes {
		if n.Phase.Unsuccessful() {
			n.Phase, n.Message, n.FinishedAt = events.Running, "", metav1.Time{}
		}
		n.Children = slices.DeleteFunc(n.Children, func(id string) bool { return status.Nodes[id] == nil })
	}
	p.says("", "kubectl", "delete pods --wait=false --field-selector status.phase=Failed")

	harness.Eventually(p.T, "the copy is written, over whichever version is the latest", func() bool {
		latest, exists := p.objects(workflows)[p.name]
		meta.ResourceVersion = latest.Metadata.ResourceVersion
		encoded, err := json.Marshal(copied)
		require.NoError(p.T, err)
		_, err = run(string(encoded), "kubectl", map[bool]string{true: "replace", false: "create"}[exists], "-f-")
		return err == nil
	})
}

func TestKubeflowPipelinesReportsTerminatesAndRetries(t *testing.T) {
	p := &pipelines{bridged: setUpBridge(t), name: "run"}
	p.apply(strings.ReplaceAll(`{kind: Workflow, metadata: {name: run}, spec: {entrypoint: root, templates: [
		{name: driver, metadata: {labels: {pipelines.kubeflow.org/v2_component: "true"}}, `+shell("true")+`},
		{name: plain, `+shell("true")+`}, {name: train, suspend: {}},
		{name: root, dag: {tasks: [{name: driver, template: driver}, {name: plain, template: plain},
			{name: train, template: train, depends: driver && plain}]}}]}}`, "\t", " "))
	trains := func(m mirror) bool { return slices.Equal(m.waitingAt(), []string{"train"}) }
	running := p.await(workflows, "run", "trains", trains)
	assert.Contains(t, p.says("", "kubectl", "get wf/run -o json"), `"finishedAt": null`)
	// It finds a node's pod by this rule.
	for id, n := range running.Status.Nodes {
		if n.Type == events.NodePod {
			p.says("", "kubectl", "get pod run-"+n.TemplateName+strings.TrimPrefix(id, "run"))
		}
	}
	p.Until(workflows, "run", harness.Has[events.PodLabelled](1))
	assert.Regexp(t, `^pod/run-driver-\d+\n$`, p.says("", "kubectl", "get pods -o name -l "+spec.LabelCompleted))
	assert.Contains(t, p.says("", "kubectl", "get pods -o name -l "+spec.LabelCompleted+"=true"), "run-driver")

	p.terminate()
	assert.Len(t, p.report(events.Failed).Status.Nodes, 4)
	p.retry()
	retried := p.await(workflows, "run", "trains again", trains)
	assert.NotContains(t, retried.Metadata.Labels, labelPersisted)
	assert.Empty(t, retried.Status.Conditions)
	p.resume("run")
	p.awaitPhase("run", events.Succeeded)

	p.retry() // The copy is of an end that has had its retry.
	p.awaitPhase("run", events.Succeeded)
	p.says("", "kubectl", "delete wf/run")
	history := p.Until(workflows, "run", harness.Has[events.WorkflowDeleted](1))
	assert.Len(t, harness.Of[events.WorkflowRetried](history), 1)
	assert.Len(t, harness.Of[events.PodCreated](history), 2, "what succeeded is not run again")

	p.retry()
	assert.Contains(t, p.awaitPhase("run", events.Failed).Status.Message, "cannot be retried once its object has been deleted")
}
