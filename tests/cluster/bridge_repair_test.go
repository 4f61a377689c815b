//go:build cluster

package cluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// The database is put in the states that a kill, a restore or a new CRD leaves, which no timing could be relied on to.
func TestTheBridgeRepairsWhatWasCutShort(t *testing.T) {
	b := setUpBridge(t)
	all := []string{"unrecorded", "unmade", "leftover", "forgotten", "purged", "redefined"}
	for _, name := range all {
		b.Apply(waiting(name, ""))
		b.Apply(asKind(templates, waiting(name, "")))
	}
	b.apply(waiting("unmarked", ""))
	for _, name := range append(all, "unmarked") {
		b.await(workflows, name, "shows its node", func(m mirror) bool { return len(m.Status.Nodes) == 1 })
	}
	for _, name := range all {
		b.awaitMirrored(templates, name)
	}
	b.Stop()

	without := b.withoutBridge()
	for _, name := range []string{"leftover", "purged"} {
		require.NoError(t, without.Delete(t.Context(), workflows, name))
		require.NoError(t, without.Delete(t.Context(), templates, name))
	}
	without.Stop()
	postgrestest.Exec(t, database+b.Namespace, `
		UPDATE mirrors SET object_uid = '' WHERE name IN ('unrecorded', 'unmade', 'leftover');
		UPDATE mirrors SET definition_uid = 'another' WHERE name = 'redefined';
		DELETE FROM mirrors WHERE name = 'forgotten';
		DELETE FROM listings WHERE name = 'purged'`)
	b.says("", "kubectl", "delete wf,wftmpl unmade redefined")
	b.says("", "kubectl", `patch wf/unmarked --type json -p [{"op":"remove","path":"/status"},{"op":"remove","path":"/metadata/annotations"}]`)
	b.Restart()

	for _, kind := range []events.Kind{workflows, templates} {
		b.awaitGone(kind, "leftover")
		b.awaitGone(kind, "purged")
		for _, name := range []string{"unrecorded", "unmade", "forgotten", "redefined"} {
			stream := b.awaitMirrored(kind, name).Metadata.Annotations["wakeline.io/uid"]
			stored, err := client.Call[client.Object](t.Context(), b.Client, "GET", b.Route(kind, name), nil, nil)
			require.NoError(t, err)
			assert.EqualValues(t, stream, stored.Metadata.UID, name)
		}
	}
	b.awaitPhase("unmarked", events.Running)
	live, err := b.List(t.Context(), workflows, nil)
	require.NoError(t, err)
	assert.Len(t, live.Items, 5)
	assert.Len(t, b.archived(), 1)
}

func TestTheBridgeNeedsNoWatch(t *testing.T) {
	b := setUpBridge(t, withSilentWatch(t)...)
	b.Apply(waiting("deleted", ""))
	b.awaitMirrored(workflows, "deleted")
	b.says("", "kubectl", "delete wf/deleted")
	b.apply(brief("job", ""))
	b.awaitPhase("job", events.Succeeded)
	b.Until(workflows, "deleted", harness.Has[events.WorkflowDeleted](1))
}

func TestANamespaceThatHasGoneHoldsNoOtherUp(t *testing.T) {
	b := setUpBridge(t, "--namespaces", "absent")
	b.Stop()
	b.apply(onePod("job", "", shell("true")))
	b.Restart()
	b.awaitPhase("job", events.Succeeded)
	assert.Contains(t, b.Log(), `in the namespace \"absent\"`)
	assert.NotContains(t, b.Log(), "cannot sweep")
}

func TestWorkflowsRunWhileTheBridgeMayNotWrite(t *testing.T) {
	b := setUpBridge(t)
	b.says("", "kubectl", "create quota none --hard count/workflows.argoproj.io=0")
	b.Apply(onePod("job", "", shell("true")))
	status, _ := b.Finish("job")
	assert.Equal(t, events.Succeeded, status.Phase)
	b.says("", "kubectl", "delete quota none")
	b.awaitPhase("job", events.Succeeded)
}

func TestAMirrorStaysSmall(t *testing.T) {
	b := setUpBridge(t)
	b.Apply(waiting("large", fmt.Sprintf("arguments: {parameters: [{name: text, value: %s}]},", strings.Repeat("x", 200<<10))))
	assert.JSONEq(t, "{}", string(b.awaitPhase("large", events.Running).Spec))
	b.says("", "kubectl", `patch wf/large --type merge -p {"spec":{"shutdown":"Stop"}}`)
	assert.Empty(t, b.awaitPhase("large", events.Failed).condition("SpecNotApplied"))
	_, err := b.Act(t.Context(), workflows, "large", "retry")
	require.NoError(t, err)
	assert.JSONEq(t, "{}", string(b.awaitPhase("large", events.Running).Spec))
}

func TestClusterTemplatesAreBridgedWithoutNamespaces(t *testing.T) {
	t.Parallel()
	instance := "all" + strings.ToLower(rand.Text()[:8])
	b := startBridge(t, "--instance-id", instance, "--kubeconfig", os.Getenv("KUBECONFIG"))
	b.Stop()
	at := slices.Index(b.arguments, "--namespaces")
	b.instance, b.arguments = instance, slices.Delete(slices.Clone(b.arguments), at, at+2)
	b.Server = b.replica(b.Namespace)
	t.Cleanup(func() { b.says("", "kubectl", "delete --ignore-not-found cwft/"+instance) })

	b.apply(asKind(events.KindClusterTemplate, brief(instance, "")), fromTemplate("job", instance+", clusterScope: true"))
	b.awaitPhase("job", events.Succeeded)
	require.NoError(t, b.Delete(t.Context(), events.KindClusterTemplate, instance))
	b.says("", "kubectl", "wait --for=delete cwft/"+instance)
}

func TestAnImportedRunHasNoMirror(t *testing.T) {
	b := setUpBridge(t)
	response, said := b.Send("POST", b.Route(workflows, "import"), "application/json", `{"workflow": {
		"metadata": {"name": "old", "uid": "0b0e9d4c-52d1-4a4e-8d5e-1f2a3b4c5d6e", "creationTimestamp": "2026-01-01T00:00:00Z"}, "spec": {},
		"status": {"phase": "Succeeded", "startedAt": "2026-01-01T00:00:00Z", "finishedAt": "2026-01-01T00:01:00Z",
			"nodes": {"old": {"id": "old", "name": "old", "type": "Pod", "phase": "Succeeded"}}}}}`)
	require.Equal(t, 200, response.Status, said)
	b.Apply(brief("new", ""))
	b.awaitPhase("new", events.Succeeded)
	assert.NotContains(t, b.objects(workflows), "old")
}
