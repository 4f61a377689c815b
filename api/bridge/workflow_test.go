package bridge

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// gated waits at its one node. It has a parameter, and an annotation that reads it.
const gated = `{entrypoint: a, arguments: {parameters: [{name: day, value: mon}]}, templates: [{name: a, suspend: {}}],
  workflowMetadata: {annotations: {owner: me, day: "on {{workflow.parameters.day}}"}}}`

func running(t *testing.T, text string) *fixture {
	f := newFixture(t, events.KindWorkflow, apptest.Options{})
	f.apply(text)
	f.start()
	return f
}

func (f *fixture) start() {
	f.t.Helper()
	f.Start(f.stored())
	f.change(func() {})
	require.Equal(f.t, events.Running, f.shown().Phase)
}

func (f *fixture) shown() *status { return readStatus(f.cluster.object) }

// copied shares nothing with the object, as a backup or a client's copy.
func (f *fixture) copied() *object {
	copied := &object{}
	require.NoError(f.t, json.Unmarshal(encode(f.cluster.object), copied))
	return copied
}

func (f *fixture) put(o *object) {
	f.t.Helper()
	f.change(func() {
		f.cluster.object = o
		f.cluster.store(f.copied())
	})
}

func (f *fixture) patchSpec(patch string) {
	f.t.Helper()
	patched, fields := f.copied(), map[string]json.RawMessage{}
	require.NoError(f.t, json.Unmarshal(patched.Spec, &fields))
	require.NoError(f.t, json.Unmarshal([]byte(patch), &fields))
	patched.Spec = encode(fields)
	f.put(patched)
}

// reopened is what a client writes for a retry, when no node is to be kept.
func (f *fixture) reopened() *object {
	reopened := f.copied()
	reopened.Status = []byte(`{"finishedAt": null, "conditions": [{"type": "Completed", "status": "False"}]}`)
	reopened.Spec = withCommands(reopened.Spec, app.Agreed{})
	return reopened
}

func count[E events.Event](f *fixture) (n int) {
	records, err := f.Store.Events(f.t.Context(), f.stored().Stream.UID, 0, 0)
	require.NoError(f.t, err)
	for _, record := range records {
		if _, is := record.Event.(E); is {
			n++
		}
	}
	return n
}

func TestARunningMirrorHasItsNodesItsAnnotationsAndNoEnd(t *testing.T) {
	f := running(t, gated)
	assert.Contains(t, string(f.cluster.object.Status), `"finishedAt":null`)
	assert.Contains(t, string(f.shown().Nodes), `"displayName":"job"`)
	assert.Subset(t, f.cluster.object.Metadata.Annotations, map[string]string{"owner": "me", "day": "on mon"})
	assert.Contains(t, string(projections.ObjectOf(f.stored()).Status), `"finishedAt":null`)
	assert.Equal(t, "on mon", projections.ObjectOf(f.stored()).Metadata.Annotations["day"])

	writes := f.cluster.writes
	f.change(func() {})
	assert.Equal(t, writes, f.cluster.writes, "a pass that finds nothing new writes nothing")
}

func TestAPatchOfTheDeadlineIsFollowed(t *testing.T) {
	f := running(t, gated)
	f.patchSpec(`{"activeDeadlineSeconds": 3600}`)
	assert.Equal(t, 1, count[events.DeadlineChanged](f))
	assert.Empty(t, f.shown().Conditions)
	for _, invalid := range []string{"-1", `"soon"`} {
		f.patchSpec(`{"activeDeadlineSeconds": ` + invalid + `}`)
		assert.Contains(t, f.shown().conditions(conditionRefused)[0].Message, "spec.activeDeadlineSeconds: must be")
		assert.Contains(t, string(f.cluster.object.Spec), `"activeDeadlineSeconds":3600`)
	}

	f.patchSpec(`{"activeDeadlineSeconds": 0}`)
	require.Equal(t, events.Failed, f.shown().Phase)
	assert.Len(t, f.shown().Conditions, 1)
	_, err := f.Workflows.Retry(t.Context(), apptest.Admin(), app.RetryRequest{Ref: app.Ref{Namespace: "ours", Name: "job"}})
	require.NoError(t, err)
	f.start()
	assert.NotContains(t, string(f.cluster.object.Spec), "activeDeadlineSeconds")
}

func TestMoreTimeForAFinishedWorkflowIsForItsRetry(t *testing.T) {
	f := running(t, gated)
	f.patchSpec(`{"shutdown": "Terminate"}`)
	f.patchSpec(`{"activeDeadlineSeconds": 7200}`)
	reopened := f.reopened()
	reopened.Spec = withCommands(reopened.Spec, app.Agreed{Deadline: "7200"})
	f.put(reopened)
	assert.Contains(t, string(f.stored().Manifest), `"activeDeadlineSeconds":7200`)
}

func TestOnlyARewriteOfThePresentEndIsARetry(t *testing.T) {
	f := running(t, gated)
	whileRunning := f.copied()
	f.patchSpec(`{"shutdown": "Terminate"}`)
	finished, reopened := f.copied(), f.reopened()

	replaced, withoutStatus, applied := f.copied(), f.copied(), f.copied()
	replaced.Status, replaced.Metadata.Annotations, replaced.Metadata.Labels = nil, nil, nil
	withoutStatus.Status, applied.Status = nil, whileRunning.Status
	for name, written := range map[string]*object{
		"a backup from while it ran": whileRunning, "that backup, applied": applied, "a backup of its end": finished,
		"its manifest": replaced, "itself without a status": withoutStatus,
	} {
		f.put(written)
		assert.Zero(t, count[events.WorkflowRetried](f), name)
		assert.Equal(t, events.Failed, f.shown().Phase, name)
		assert.NotEmpty(t, f.shown().Nodes, name)
	}

	f.put(reopened)
	f.start()
	f.put(reopened)
	f.put(finished) // It says Terminate, and has the node as Failed.
	require.Equal(t, events.Failed, f.shown().Phase)
	f.put(reopened)
	assert.Equal(t, 1, count[events.WorkflowRetried](f))
	assert.Equal(t, events.Failed, f.shown().Phase)

	f.put(f.reopened())
	assert.Equal(t, 2, count[events.WorkflowRetried](f))
}

func TestARetryTakesItsParametersFromTheSpec(t *testing.T) {
	f := running(t, gated)
	f.patchSpec(`{"shutdown": "Terminate"}`)
	retryWith := func(name string) {
		reopened := f.reopened()
		reopened.Spec = withParameters(reopened.Spec, []spec.Parameter{{Name: name, Value: new("tue")}})
		f.put(reopened)
	}
	retryWith("night")
	f.change(func() {})
	assert.Equal(t, events.Failed, f.shown().Phase)
	assert.Contains(t, f.shown().conditions(conditionRefused)[0].Message, `no parameter "night"`)
	assert.NotContains(t, string(f.cluster.object.Spec), "night")

	retryWith("day")
	f.start()
	assert.Equal(t, "on tue", f.cluster.object.Metadata.Annotations["day"])
	assert.Empty(t, f.shown().Conditions)

	f.patchSpec(`{"shutdown": "Terminate"}`)
	request := app.RetryRequest{Ref: app.Ref{Namespace: "ours", Name: "job"}, Parameters: map[string]string{"day": "wed"}}
	_, err := f.Workflows.Retry(t.Context(), apptest.Admin(), request)
	require.NoError(t, err)
	f.start()
	assert.Contains(t, string(f.cluster.object.Spec), `"wed"`)
	assert.Empty(t, f.shown().Conditions)
}

func TestAFinalizerKeepsAWorkflowUntilItIsRemoved(t *testing.T) {
	f := running(t, gated)
	deleting := f.copied()
	deleting.Metadata.Finalizers = []string{"example.com/report", finalizerArtifactGC}
	deleting.Metadata.DeletionTimestamp = &metav1.Time{Time: time.Now()}
	f.put(deleting)
	assert.True(t, f.stored().Live)
	assert.Equal(t, []string{"example.com/report"}, f.cluster.object.Metadata.Finalizers)

	request := app.DeleteRequest{Kind: events.KindWorkflow, Ref: app.Ref{Namespace: "ours", Name: "job"}}
	require.NoError(t, f.Objects.Delete(t.Context(), apptest.Admin(), request))
	f.change(func() {})
	assert.Equal(t, events.Failed, f.shown().Phase, "whoever holds it sees its end")
}

func TestAMirrorOfTheFirstReleaseIsNoEdit(t *testing.T) {
	f := running(t, strings.Replace(gated, "{", "{activeDeadlineSeconds: 3600, ", 1))
	mirror, err := f.Store.Mirror(t.Context(), f.key.kind, f.key.namespace, f.key.name)
	require.NoError(t, err)
	mirror.Agreed = app.Agreed{Content: "a hash with the deadline and the parameters in it"}
	_, err = f.Store.SaveMirror(t.Context(), mirror)
	require.NoError(t, err)
	f.change(func() {})
	assert.Empty(t, f.shown().Conditions)
	assert.Zero(t, count[events.DeadlineChanged](f))
}

func noise() (text string) {
	for range 20 {
		text += rand.Text()
	}
	return text
}

func TestNodesAreCompressedAndThenLeftOut(t *testing.T) {
	const room, nodes = 20 << 10, 100
	for name, c := range map[string]struct {
		message             func() string
		compressed, omitted bool
	}{
		"small":          {func() string { return "" }, false, false},
		"large":          {func() string { return strings.Repeat("a", 1000) }, true, false},
		"incompressible": {noise, false, true},
	} {
		run := app.Snapshot{HasAllNodes: true, Status: projections.WorkflowStatus{Nodes: map[string]*projections.Node{}}}
		for i := range nodes {
			run.Status.Nodes[fmt.Sprint(i)] = &projections.Node{Type: events.NodeSuspend, Phase: events.Succeeded, Message: c.message()}
		}
		run.Status.Nodes["0"].Phase = events.Running
		fitted, _ := fit(run, room, withAll)
		shown := readStatus(&object{Status: encode(fitted)})
		read, err := shown.nodes()
		require.NoError(t, err, name)
		assert.LessOrEqual(t, len(encode(fitted)), room, name)
		assert.Equal(t, c.compressed, shown.CompressedNodes != "" && shown.Nodes == nil, name)
		assert.Equal(t, c.omitted, shown.has(conditionNoNodes), name)
		assert.Len(t, read, map[bool]int{false: nodes, true: 1}[c.omitted], name)
		assert.Equal(t, events.Running, read["0"].Phase, name)
	}
}
