//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

func (f fixture) applyContainersExample() {
	example, err := os.ReadFile("../../examples/containers.yaml")
	require.NoError(f.T, err)
	f.Apply(strings.Replace(string(example), "generateName: containers-", "name: job", 1))
}

func (f fixture) awaitNoRunningPod(workflow string) {
	harness.Eventually(f.T, "every pod has ended", func() bool {
		return !slices.ContainsFunc(f.pods(workflow), func(p corev1.Pod) bool {
			return p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
		})
	})
}

func (f fixture) checkContainersExample() {
	t := f.T
	status, history := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, failures(status))
	assert.Equal(t, "from the daemon and the sidecar", *harness.Node(t, status, "fetch").Outputs.Result)
	assert.Equal(t, "6", harness.Node(t, status, "count").Outputs.Parameters[0].Value)
	for _, name := range []string{"server", "write", "main"} {
		assert.Equal(t, events.Succeeded, harness.Node(t, status, name).Phase, name)
	}
	assert.Len(t, harness.Of[events.PodCreated](history), 3)
	f.awaitNoRunningPod("job")
}

func failures(status projections.WorkflowStatus) (said string) {
	for _, node := range status.Nodes {
		if node.Message != "" {
			said += fmt.Sprintf("%s: %s\n", node.DisplayName, node.Message)
		}
	}
	return said
}

func TestTheContainersExample(t *testing.T) {
	f := setUp(t)
	f.applyContainersExample()
	f.checkContainersExample()
}

func TestADaemonAndASetSurviveAKillAfterEveryCommit(t *testing.T) {
	f := setUp(t)
	f.applyContainersExample()
	for history := (harness.History{}); !harness.Finished(history); {
		known := len(history)
		history = f.Until(workflows, "job", func(h harness.History) bool { return len(h) > known })
		f.Kill()
		f.Restart()
	}
	f.checkContainersExample()
}

func TestNoMemberWaitsForOneThatHasDied(t *testing.T) {
	f := setUp(t)
	const others = `{name: main, image: "busybox:1", command: ["true"], dependencies: [first]}, {name: apart, image: "busybox:1", command: [sleep, "3"]}`
	f.Apply(onePod("killed", "", `containerSet: {containers: [`+others+`,
		{name: first, image: "python:3", command: [python3, -c, "b'x' * (1 << 30)"], resources: {limits: {memory: 64Mi}}}]}`))
	f.Apply(onePod("unstartable", "", `containerSet: {containers: [`+others+`, {name: first, image: "busybox:1", command: ["true"], workingDir: /bin/sh/x}]}`))

	status, _ := f.Finish("killed")
	assert.Equal(t, events.Failed, status.Phase)
	// The runtime does not always learn the reason before the exit.
	assert.Regexp(t, `^first: (OOMKilled|Error) \(exit code 137\)$`, status.Message)
	assert.Equal(t, "main: Error (exit code 137): not run, since it depends on first", harness.Node(t, status, "main").Message)
	assert.Equal(t, events.Succeeded, harness.Node(t, status, "apart").Phase)

	status, _ = f.Finish("unstartable")
	assert.Equal(t, events.Failed, status.Phase)
	assert.Contains(t, status.Message, "first: StartError")
	assert.Equal(t, events.Failed, harness.Node(t, status, "main").Phase)
	f.awaitNoRunningPod("unstartable")
}

// awaitsGo is a script's line that waits for letGo.
const awaitsGo = "until [ -e /tmp/go ]; do sleep 0.2; done"

func (f fixture) letGo(pod string) {
	f.kubectl("", "exec", pod, "--container=main", "--", "touch", "/tmp/go")
}

func TestASidecarThatHasFailedFailsItsStep(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", shell(awaitsGo)+`, sidecars: [{name: broken, image: "busybox:1", command: [sh, -c, "exit 7"]}, {name: lasting, image: "busybox:1", command: [sleep, "600"]}]`))
	f.Until(workflows, "job", harness.Has[events.PodRunning](1))
	f.kubectl("", "wait", "pod/job", `--for=jsonpath={.status.containerStatuses[?(@.name=="broken")].state.terminated.exitCode}=7`, "--timeout=2m")
	f.letGo("job")
	status, _ := f.Finish("job")
	assert.Equal(t, events.Failed, status.Phase)
	assert.Equal(t, "broken: Error (exit code 7)", status.Message)
	f.awaitNoRunningPod("job")
}

func TestProgressShowsWhileAStepRuns(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", shell("echo 3/10 >$ARGO_PROGRESS_FILE; "+awaitsGo+"; echo 8/12 >>$ARGO_PROGRESS_FILE; exit 1")))
	harness.Eventually(t, "the progress has arrived", func() bool { return f.Status("job").Progress == "3/10" })
	f.letGo("job")
	status, _ := f.Finish("job")
	assert.Equal(t, "8/12", status.Progress)
	assert.Positive(t, harness.Node(t, status, "job").ResourcesDuration["memory"])
}

// Each check is a line of the script, which stops at the first that fails.
const strictArtifacts = `
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  archiveLogs: true
  artifactGC: {strategy: OnWorkflowCompletion}
  securityContext: {runAsNonRoot: true, runAsUser: 4321, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: data, emptyDir: {}}]
  templates:
  - name: main
    steps:
    - - {name: make, template: make}
    - - name: check
        template: check
        arguments:
          artifacts: [{name: tree, from: "{{steps.make.outputs.artifacts.tree}}"}, {name: kept, from: "{{steps.make.outputs.artifacts.tree}}"}]
  - name: make
    outputs: {artifacts: [{name: tree, path: /data/tree}, {name: spare, path: /data/spare, optional: true}]}
    script:
      <<: &strict
        image: busybox:1
        command: [sh, -ex]
        volumeMounts: [{name: data, mountPath: /data}]
        securityContext: &locked {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      source: |
        mkdir /data/tree; echo text >/data/tree/file; chmod 600 /data/tree/file
        # The shim's variables hold this script, which the brackets keep from finding itself.
        if env | grep -e WAKELINE -e 'passwor[d]'; then exit 1; fi
        if grep -l -e 'passwor[d]' -e 'WAKELINE_SECRE[T]' /proc/*/environ; then exit 1; fi
  - name: check
    inputs:
      artifacts:
      - {name: tree, path: /tree}
      - {name: kept, path: /data/deep/kept}
      - {name: inner, path: /tree/inner, raw: {data: "$(HOME) $$"}}
      - {name: absent, path: /data/absent, optional: true, s3: {key: no/such/key}}
    initContainers:
    - {name: first, image: "busybox:1", command: [cp, /tree/file, /tree/copy], mirrorVolumeMounts: true, securityContext: *locked}
    script:
      <<: *strict
      source: |
        test "$(cat /tree/copy /data/deep/kept/file /tree/inner | xargs)" = 'text text $(HOME) $$'
        test "$(stat -c '%u %a' /tree/file)" = '4321 600'
        echo more | tee -a /tree/file /tree/inner /data/deep/kept/file
        test ! -e /data/absent`

func (f fixture) useS3() {
	f.kubectl("", "create", "secret", "generic", "s3", "--from-literal=id=admin", "--from-literal=key=password")
	f.kubectl("", "create", "configmap", "artifact-repositories", fmt.Sprintf(`--from-literal=s3={s3: {endpoint: "%s:9000", bucket: my-bucket, insecure: true,
		keyFormat: "%s/{{pod.name}}", accessKeySecret: {name: s3, key: id}, secretKeySecret: {name: s3, key: key}}}`, os.Getenv("TESTCLUSTER_HOST"), f.Namespace))
	f.kubectl("", "annotate", "configmap", "artifact-repositories", "workflows.argoproj.io/default-artifact-repository=s3")
}

func TestArtifactsPassInTheStrictestPod(t *testing.T) {
	f := setUp(t)
	f.useS3()
	f.kubectl("", "label", "namespace", f.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	f.Apply(strictArtifacts)
	status, _ := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, failures(status))
	var saved []string
	for _, artifact := range harness.Node(t, status, "make").Outputs.Artifacts {
		saved = append(saved, artifact.Name)
	}
	assert.ElementsMatch(t, []string{"tree", "main-logs"}, saved)
	f.Until(workflows, "job", harness.Has[events.ArtifactsDeleted](1))
}

func TestAnArtifactThatIsMissingIsNamed(t *testing.T) {
	f := setUp(t)
	f.useS3()
	f.Apply(onePod("input", "", "inputs: {artifacts: [{name: data, path: /data, s3: {key: no/such/key}}]}, "+shell("true")))
	f.Apply(onePod("output", "", "outputs: {artifacts: [{name: data, path: /data}]}, "+shell("true")))
	for _, name := range []string{"input", "output"} {
		status, _ := f.Finish(name)
		assert.Equal(t, events.Error, status.Phase)
		assert.Regexp(t, name+`s\.artifacts\.data: .*not found`, status.Message)
	}
}

func TestAMegabyteReachesAScriptAndNotAVariable(t *testing.T) {
	f := setUp(t)
	f.Apply(`
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: make, template: make}
    - - {name: script, template: script, arguments: &value {parameters: [{name: value, value: "{{steps.make.outputs.parameters.value}}"}]}}
      - {name: variable, template: variable, arguments: *value}
  - name: make
    outputs: {parameters: [{name: value, valueFrom: {path: /tmp/value}}]}
    container: {image: "busybox:1", command: [sh, -c, "head -c 786432 /dev/urandom | base64 -w 0 >/tmp/value"]}
  - name: script
    inputs: {parameters: [{name: value}]}
    script: {image: "python:3", command: [python3], source: "assert len('{{inputs.parameters.value}}') == 1 << 20"}
  - name: variable
    inputs: {parameters: [{name: value}]}
    container: {image: "busybox:1", command: ["true"], env: [{name: VALUE, value: "{{inputs.parameters.value}}"}]}`)
	status, _ := f.Finish("job")
	assert.Equal(t, events.Succeeded, harness.Node(t, status, "script").Phase, failures(status))
	assert.Contains(t, harness.Node(t, status, "variable").Message, "the variable VALUE has 1048582 bytes")
}
