//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// useArgosDefinitions puts those in ARGO_CRDS in the place of Wakeline's until the test ends. It deletes none.
func useArgosDefinitions(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(os.Getenv("ARGO_CRDS"), "argoproj.io_*.yaml"))
	if len(files) == 0 {
		t.Skip("ARGO_CRDS is not set")
	}
	define := func(path string) {
		_, _ = run("", "kubectl", "create", "-f", path) // It fails for those that exist.
		harness.Eventually(t, "the definitions are replaced, which conflicts while a new one's status is written", func() bool {
			_, err := run("", "kubectl", "replace", "-f", path)
			return err == nil
		})
	}
	t.Cleanup(func() { define(ownCRDs) })
	define(strings.Join(files, ","))
}

func (b bridged) startArgo(program string) {
	b.says("", "kubectl", "create configmap workflow-controller-configmap")
	controller := exec.Command(program, "--namespace", b.Namespace, "--namespaced", "--executor-image", "argoexec:missing")
	controller.Env = append(os.Environ(), "LEADER_ELECTION_DISABLE=true", "DEFAULT_REQUEUE_TIME=1s")
	require.NoError(b.T, controller.Start())
	b.T.Cleanup(func() {
		require.NoError(b.T, controller.Process.Kill())
		require.Error(b.T, controller.Wait())
	})
}

// It runs alone, since the definitions are the whole cluster's.
func TestBesideArgoNothingRunsTwice(t *testing.T) {
	program := argoProgram(t, "workflow-controller")
	useArgosDefinitions(t)
	b := startBridge(t)
	said, err := run("", harness.Program, append(b.arguments, "--instance-id=", "--token=test", "--listen=127.0.0.1:0")...)
	require.Error(t, err)
	assert.Contains(t, said, "--bridge needs an --instance-id")
	b.startArgo(program)
	argos := b
	argos.instance = ""

	argos.apply(onePod("theirs", "", shell("true")), brief("theirs-brief", ""))
	b.apply(onePod("applied", "", shell("true")), cronOf("tick", "@every 2s"), waiting("gate", ""))
	b.Apply(onePod("submitted", "", shell("true")))
	b.Apply(asKind(templates, brief("stored", "")))
	b.awaitMirrored(templates, "stored")
	b.argo("", "submit --from wftmpl/stored --name stored --wait")
	assert.Contains(t, b.objects(workflows)["stored"].Status.StoredTemplates, "namespaced/stored/main")
	b.await(workflows, "gate", "shows its node", func(m mirror) bool { return len(m.Status.Nodes) == 1 })
	b.argo("", "terminate gate")
	b.awaitPhase("gate", events.Failed)
	b.argo("", "retry gate")
	b.await(workflows, "gate", "waits again", func(m mirror) bool { return len(m.waitingAt()) == 1 })
	b.argo("", "resume gate")
	b.awaitPhase("gate", events.Succeeded)

	assert.NotEmpty(t, b.awaitPhase("theirs-brief", events.Succeeded).Status.Nodes, "Argo ran it")
	harness.Eventually(t, "Argo has made its pod", func() bool { return len(b.pods("theirs")) == 1 })
	for _, name := range []string{"applied", "submitted"} {
		ended := b.awaitPhase(name, events.Succeeded).Status
		assert.Len(t, ended.Nodes, 1)
		assert.Len(t, ended.Conditions, 1, "Argo would have added PodRunning, and nothing is left out")
		pods := b.pods(name)
		require.Len(t, pods, 1)
		assert.Len(t, pods[0].Spec.Containers, 1)
	}
	b.Until(crons, "tick", harness.Has[events.CronTickFired](2))
	b.says("", "kubectl", `patch cwf/tick --type merge -p {"spec":{"suspend":true}}`)
	assert.Empty(t, harness.Of[events.CronUpdated](b.Until(crons, "tick", harness.Has[events.CronSuspended](1))))
	for name, object := range b.objects(workflows) {
		_, err := b.Explain(t.Context(), workflows, name)
		isTheirs := strings.HasPrefix(name, "theirs")
		assert.Equal(t, isTheirs, err != nil, name)
		assert.Equal(t, isTheirs, object.Metadata.Annotations["wakeline.io/uid"] == "", name)
	}
	assert.NotContains(t, b.Log(), `"level":"error"`)
	assert.NotContains(t, b.Log(), "cannot mirror", fmt.Sprint("with the definitions in ", os.Getenv("ARGO_CRDS")))
}
