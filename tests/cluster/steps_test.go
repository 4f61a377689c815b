//go:build cluster

package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// Each check is a line of a script, which stops at the first that fails.
const surroundings = `
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: plain, template: plain}
      - {name: terminal, template: terminal}
      - {name: root, template: root}
    outputs: {parameters: [{name: printed, valueFrom: {parameter: "{{steps.terminal.outputs.result}}"}}]}
  - name: plain
    sidecars:
    - {name: person, image: "busybox:1", command: [sh, -c, "until touch /var/run/argo/ctr/main/before; do sleep 0.1; done; sleep 600"]}
    script:
      image: busybox:1
      command: [sh, -ex]
      securityContext: {runAsUser: 1000}
      env: [{name: ARGO_DEBUG_PAUSE_BEFORE, value: "true"}, {name: DERIVED, value: $(ARGO_WORKFLOW_NAME)-$(ARGO_CONTAINER_NAME)}]
      source: |
        test -e /var/run/argo/ctr/main/before
        test "$DERIVED $(umask)" = "job-main 0000"
        test "$(jq -r .name /var/run/argo/template)" = plain
        touch /var/run/argo/mine /argo/staging/mine
        echo by the first process >/proc/1/fd/1
        orphan=$(sleep 0.1 >/dev/null & echo $!)
        while test -e /proc/$orphan; do sleep 0.1; done
  - name: terminal
    container: {image: "busybox:1", tty: true, command: [sh, -ec, "test -t 0; test -t 1; test -t 2; : </dev/tty; echo one; echo two"]}
  - name: root
    inputs: {artifacts: [{name: key, path: /in/key, mode: 0400, raw: {data: text}}]}
    container: {image: "busybox:1", command: [sh, -exc, 'test "$(stat -c "%u:%g %a" /in/key)" = "0:0 400"']}`

func TestAStepHasArgosSurroundings(t *testing.T) {
	f := setUp(t)
	f.Apply(surroundings)
	status, _ := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, "%s %s", failures(status), f.logs("job"))
	assert.Equal(t, "one\ntwo", *harness.Node(t, status, "terminal").Outputs.Result)
	assert.Contains(t, f.logs("job"), "by the first process")
	for _, each := range f.pods("job") {
		assert.Len(t, each.Spec.InitContainers, 1, each.Name)
	}
	f.awaitNoRunningPod("job")
}

func TestAStoppedShellsChildWritesItsCheckpoint(t *testing.T) {
	f := setUp(t)
	const child = `trap "sleep 1; echo checkpoint; exit" TERM; echo 1/2 >$ARGO_PROGRESS_FILE; while :; do sleep 0.1; done`
	f.Apply(onePod("job", "", shell("sh -c '"+child+"'; echo not reached")))
	f.Until(workflows, "job", harness.Has[events.ProgressReported](1))
	_, err := f.Act(t.Context(), workflows, "job", "stop")
	require.NoError(t, err)
	status, history := f.Finish("job")
	outputs := harness.Node(t, status, "job").Outputs
	require.NotNil(t, outputs, "it has no exit code: %s", history.Names())
	assert.Equal(t, "143", outputs.ExitCode)
	assert.Contains(t, f.logs("job"), "checkpoint")
}

func TestAStepRunsThoughItsEntrypointCannotBeRead(t *testing.T) {
	f := setUp(t, "--registry-mirror", fmt.Sprint("http://127.0.0.1:", harness.FreePort(t)))
	f.Apply(onePod("job", "", "container: {image: argosay, args: [echo, ran]}"))
	status, history := f.Finish("job")
	assert.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Equal(t, []string{"ran"}, f.logs("job"))
	require.Len(t, harness.Of[events.NodeWarned](history), 1)
	assert.Contains(t, harness.Of[events.NodeWarned](history)[0].Warning, "the entrypoint of argosay cannot be read")
}

// A file in memory fills the step's limit, so that the shim is its largest process, and dies under cgroup v1 too.
const killedWhole = `
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  archiveLogs: true
  volumes: [{name: disk, emptyDir: {}}, {name: memory, emptyDir: {medium: Memory}}]
  templates:
  - name: main
    outputs:
      parameters: [{name: reached, valueFrom: {path: /disk/reached}}]
      artifacts: [{name: kept, path: /disk/kept.txt, archive: {none: {}}}, {name: lost, path: /etc/passwd}]
    container:
      image: busybox:1
      resources: {limits: {memory: 32Mi}}
      volumeMounts: [{name: disk, mountPath: /disk}, {name: memory, mountPath: /memory}]
      command: [sh, -c]
      args:
      - |
        umask 077; echo 7 >/disk/reached; echo checkpoint >/disk/kept.txt
        echo last words; until grep -q last /var/run/argo/ctr/main/combined; do sleep 0.1; done
        while :; do head -c 100000000 /dev/zero >>/memory/file; done`

func TestOutputsOnVolumesAndLogsSurviveTheStepsContainer(t *testing.T) {
	f := setUp(t)
	b := f.withRepository()
	f.Apply(killedWhole)
	status, _ := f.Finish("job")
	assert.Equal(t, events.Failed, status.Phase)
	outputs := harness.Node(t, status, "job").Outputs
	require.Equal(t, "137", outputs.ExitCode, status.Message)
	require.Len(t, outputs.Parameters, 1)
	assert.Equal(t, "7", outputs.Parameters[0].Value)
	b.assertHolds("kept.txt", "main.log")
	assert.Equal(t, "checkpoint\n", b.text("kept.txt"))
	assert.Contains(t, b.text("main.log"), "last words\n")
}

func TestSavingNeedsNothingOfTheStep(t *testing.T) {
	f := setUp(t)
	b := f.withRepository()
	nowhere := fmt.Sprint("http://127.0.0.1:", harness.FreePort(t))
	f.Apply(onePod("job", "", fmt.Sprintf(`
		outputs: {artifacts: [{name: large, path: /tmp/link, archive: {tar: {compressionLevel: 0}}}]},
		container: {image: "busybox:1", resources: {limits: {memory: 16Mi}},
			env: [{name: HTTP_PROXY, value: %q}, {name: AWS_REGION, value: "not a region"}],
			command: [sh, -c, "umask 077; mkdir /own; truncate -s 80M /own/file; ln -s /own /tmp/link"]}`, nowhere)))
	status, _ := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Greater(t, len(b.text("large.tgz")), 80<<20)
}

func TestAStepIsPendingWhileItsSaverLacksTheStoresKeys(t *testing.T) {
	f := setUp(t)
	f.withRepository()
	f.kubectl("", "delete", "secret", "s3")
	f.Apply(onePod("job", "archiveLogs: true,", shell("true")))
	harness.Eventually(t, "the reason is known", func() bool { return f.Status("job").Nodes["job"] != nil && f.Status("job").Nodes["job"].Message != "" })
	assert.Contains(t, f.explanation(workflows, "job"), `secret "s3" not found`)
	f.kubectl("", "create", "secret", "generic", "s3", "--from-literal=id=admin", "--from-literal=secret=password")
	status, _ := f.Finish("job")
	assert.Equal(t, events.Succeeded, status.Phase, status.Message)
}
