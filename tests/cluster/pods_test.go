//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestTheShimWorksInTheStrictestPod(t *testing.T) {
	f := setUp(t)
	// The image has one program, no shell and no /tmp, and the step has no command.
	image := t.TempDir()
	echo, err := os.ReadFile("/bin/busybox")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(image, "echo"), echo, 0o755))
	testcluster(t, "image", "only-echo", image, "/echo", "$(HOME)")
	f.kubectl("", "label", "namespace", f.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	f.kubectl("", "create", "quota", "exact", "--hard=requests.cpu=50m,limits.cpu=200m,requests.memory=16Mi,limits.memory=32Mi")

	f.Apply(`
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  securityContext: {runAsNonRoot: true, runAsUser: 8737, seccompProfile: {type: RuntimeDefault}}
  templates:
  - name: main
    steps: [[{name: say, template: say}]]
    outputs: {parameters: [{name: said, valueFrom: {parameter: "{{steps.say.outputs.result}}"}}]}
  - name: say
    container:
      image: only-echo:1
      args: [hello]
      resources: {requests: {cpu: 50m, memory: 16Mi}, limits: {cpu: 200m, memory: 32Mi}}
      securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`)
	status, history := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, harness.Node(t, status, "say").Message)
	assert.Equal(t, "$(HOME) hello", *harness.Node(t, status, "say").Outputs.Result)
	assert.Equal(t, []string{"/echo", "$(HOME)"}, harness.Of[events.EntrypointRead](history)[0].Entrypoint)
}

func TestAPodThatCannotStartSaysWhy(t *testing.T) {
	f := setUp(t)
	for name, step := range map[string]struct{ template, reason string }{
		"unpullable":    {"container: {image: missing-image}", "ErrImagePull|ImagePullBackOff"},
		"unschedulable": {"nodeSelector: {no: where}, " + shell("true"), "^Unschedulable: "},
	} {
		f.Apply(onePod(name, "", step.template))
		f.Until(workflows, name, harness.Has[events.PodWaiting](1))
		node := harness.Node(t, f.Status(name), name)
		assert.Equal(t, events.Pending, node.Phase)
		assert.Regexp(t, step.reason, node.Message)
		assert.Regexp(t, "to start: ("+strings.TrimPrefix(step.reason, "^")+")", f.explanation(workflows, name))
	}

	f.kubectl("", "create", "quota", "full", "--hard=pods=2")
	f.kubectl("", "wait", "quota/full", "--for=jsonpath={.status.used.pods}=2", "--timeout=2m")
	f.Apply(onePod("over-quota", "", shell("true")))
	harness.Eventually(t, "the quota is the reason", func() bool {
		return strings.Contains(harness.Node(t, f.Status("over-quota"), "over-quota").Message, "exceeded quota")
	})
	require.NoError(t, f.Delete(t.Context(), workflows, "unschedulable"))
	status, _ := f.Finish("over-quota")
	assert.Equal(t, events.Succeeded, status.Phase)

	f.Apply(onePod("invalid", "", "retryStrategy: {limit: 3, retryPolicy: Always}, metadata: {labels: {a: 'not a value'}}, "+shell("true")))
	status, history := f.Finish("invalid")
	assert.Equal(t, events.Error, status.Phase)
	assert.Contains(t, status.Message, "metadata.labels")
	assert.Empty(t, harness.Of[events.RetryScheduled](history))
}

func TestAPodThatNeverStartedIsReplacedThreeTimes(t *testing.T) {
	for name, template := range map[string]string{
		"before it has a node": "nodeSelector: {no: where}, " + shell("true"),
		"on its node":          "container: {image: missing-image}",
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.Apply(onePod("job", "", template))
			for pod := 1; pod <= 4; pod++ {
				history := f.Until(workflows, "job", func(h harness.History) bool {
					names := h.Names("PodCreated", "PodWaiting")
					return len(harness.Of[events.PodCreated](h)) == pod && names[len(names)-1] == "PodWaiting"
				})
				require.NoError(t, f.evict(harness.Of[events.PodCreated](history)[pod-1].Pod))
			}
			status, history := f.Finish("job")
			assert.Equal(t, []string{"PodReplaced", "PodReplaced", "PodReplaced", "PodLost"}, history.Names("PodReplaced", "PodLost"))
			assert.Contains(t, status.Message, "EvictionByEvictionAPI")
			assert.Equal(t, 3, harness.Node(t, status, "job").FailedPodRestarts)
		})
	}
}

func TestAPreemptedStepSaysSo(t *testing.T) {
	f := setUp(t)
	// A resource of the test's own, so that nobody else's pod is in the way.
	resource := "example.com/" + f.Namespace
	f.kubectl("", "patch", "node", "node", "--subresource=status", "--type=merge", "--patch", `{"status": {"capacity": {"`+resource+`": "1"}}}`)
	f.kubectl("", "create", "priorityclass", f.Namespace, "--value=1000")
	container := `container: {image: "busybox:1", command: [sh, -c, "trap 'exit 0' TERM; sleep %s & wait"], resources: {limits: {` + resource + `: 1}}}`
	f.Apply(onePod("lowly", "", fmt.Sprintf(container, "600")))
	f.Until(workflows, "lowly", harness.Has[events.PodRunning](1))
	f.Apply(onePod("urgent", "podPriorityClassName: "+f.Namespace+",", fmt.Sprintf(container, "0")))
	status, history := f.Finish("lowly")
	assert.Equal(t, events.Error, status.Phase, "although it exits with 0")
	assert.Contains(t, harness.Of[events.PodLost](history)[0].Reason, "PreemptionByScheduler")
}

func TestAnEvictedStepSaysSo(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", `container: {image: "busybox:1",
		resources: {limits: {ephemeral-storage: 1Mi}}, command: [sh, -c, "head -c 4000000 /dev/zero >/file; exec sleep 600"]}`))
	status, _ := f.Finish("job")
	assert.Equal(t, events.Failed, status.Phase)
	assert.Regexp(t, "^Evicted: .*ephemeral", status.Message)
}

func TestAContainerThatOutlivesItsStepIsStopped(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", `podSpecPatch: 'containers: [{name: proxy, image: "busybox:1", command: [sleep, "600"]}]', `+shell("true")))
	history := f.Until(workflows, "job", harness.Has[events.PodSignalled](1))
	assert.Equal(t, []string{"NodeSucceeded", "PodStopRequested", "PodSignalled"}, history.Names("NodeSucceeded", "PodStopRequested", "PodSignalled"))
	harness.Eventually(t, "the pod has ended", func() bool { return f.pods("job")[0].Status.Phase == corev1.PodFailed })
	assert.Equal(t, events.Succeeded, f.Status("job").Phase)
}

func TestEveryWayOfStoppingEndsThePod(t *testing.T) {
	act := func(action string) func(fixture) error {
		return func(f fixture) error {
			_, err := f.Act(f.T.Context(), workflows, "job", action)
			return err
		}
	}
	for name, way := range map[string]struct {
		settings, template, message string
		do                          func(fixture) error
	}{
		"stop":              {"", "", "Stopped with strategy 'Stop'", act("stop")},
		"terminate":         {"", "", "Stopped with strategy 'Terminate'", act("terminate")},
		"delete":            {"", "", "workflow deleted", func(f fixture) error { return f.Delete(f.T.Context(), workflows, "job") }},
		"workflow deadline": {"activeDeadlineSeconds: 25,", "", "Step exceeded its deadline", nil},
		"timeout":           {"", "timeout: 25s,", "timeout: the step exceeded its deadline of 25s", nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.Apply(onePod("job", way.settings, way.template+shell("echo working; exec sleep 600")))
			if way.do != nil {
				f.Until(workflows, "job", harness.Has[events.PodRunning](1))
				f.awaitServed("job", "working", true)
				require.NoError(t, way.do(f))
			}
			status, history := f.Finish("job")
			assert.Equal(t, []string{"Failed", way.message}, []string{string(status.Phase), status.Message})
			if name == "delete" {
				harness.Eventually(t, "the pod has gone", func() bool { return len(f.pods("job")) == 0 })
			} else if len(harness.Of[events.PodRunning](history)) > 0 {
				assert.Equal(t, "143", harness.Node(t, status, "job").Outputs.ExitCode, "it got SIGTERM, and the step waited for its end")
				assert.Equal(t, []string{"working"}, f.logs("job"))
			}
		})
	}
}

func (f fixture) logs(workflow string) (lines []string) {
	require.NoError(f.T, client.Stream(f.T.Context(), f.Client, f.Route(workflows, workflow, "log"), nil, func(entry wire.LogEntry) error {
		lines = append(lines, entry.Content)
		return nil
	}))
	return lines
}
