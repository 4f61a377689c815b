package local

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/adapters/local"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

var runnerOwner = pod.Owner{Namespace: "default", Name: "flow", UID: "first"}

// bareRunner is the local runner with no controller, so that a test writes the pods itself.
type bareRunner struct {
	*local.Runner
	t       *testing.T
	changed chan struct{}
}

func (bareRunner) Shards() (events.Shards, <-chan struct{}) { return events.AllShards, nil }

func (r bareRunner) PodRemoved(*corev1.Pod) { r.PodChanged(nil, nil) }

func (r bareRunner) PodChanged(_, _ *corev1.Pod) {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func startRunner(t *testing.T) bareRunner {
	t.Parallel()
	runner, err := local.New(local.Options{
		Folder: t.TempDir(), ArtifactFolder: filepath.Join(t.TempDir(), "store"), Executable: harness.Program,
		Secrets: []corev1.Secret{{ObjectMeta: metav1.ObjectMeta{Name: "db"}, StringData: map[string]string{"password": "secret"}}},
	})
	require.NoError(t, err)
	r, watched := bareRunner{runner, t, make(chan struct{}, 1)}, make(chan error)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { watched <- runner.Watch(ctx, r) }()
	t.Cleanup(func() {
		pods, _, _ := runner.Inventory(ctx)
		for _, left := range pods {
			require.NoError(t, runner.StopPod(ctx, pod.RefOf(left)))
			r.until(left.Name, podIsOver)
		}
		cancel()
		require.NoError(t, <-watched)
	})
	return r
}

func (r bareRunner) create(name, podSpec string) error {
	wanted := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: runnerOwner.Namespace, Name: name, Labels: pod.Labels(runnerOwner, "test", spec.Metadata{}, spec.Metadata{}),
	}}
	documents, err := spec.ReadDocuments([]byte("{restartPolicy: Never, " + podSpec + "}"))
	require.NoError(r.t, err)
	require.Empty(r.t, documents[0].Decode(&wanted.Spec))
	_, err = r.CreatePod(context.Background(), wanted)
	return err
}

func (r bareRunner) until(name string, holds func(corev1.PodStatus) bool) corev1.PodStatus {
	for timeout := time.After(time.Minute); ; {
		found, err := r.FindPods(context.Background(), runnerOwner, []string{name})
		require.NoError(r.t, err)
		if holds(found[0].Status) {
			return found[0].Status
		}
		select {
		case <-r.changed:
		case <-timeout:
			require.FailNow(r.t, "the pod never got there", "%+v", found[0].Status)
		}
	}
}

func (r bareRunner) run(name, podSpec string) corev1.PodStatus {
	require.NoError(r.t, r.create(name, podSpec))
	return r.until(name, podIsOver)
}

func (r bareRunner) log(name string) string {
	log, err := r.Logs(r.t.Context(), pod.Ref{Owner: runnerOwner, Name: name}, corev1.PodLogOptions{Container: "main"})
	require.NoError(r.t, err)
	text, err := io.ReadAll(log)
	require.NoError(r.t, err)
	require.NoError(r.t, log.Close())
	return string(text)
}

func podIsOver(status corev1.PodStatus) bool {
	return status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
}

func podIsReady(status corev1.PodStatus) bool {
	return len(status.Conditions) > 0 && status.Conditions[0] == corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
}

func shellContainer(name, script, fields string) string {
	return fmt.Sprintf("{name: %s, image: a, command: [sh, -ec, %q], %s}", name, script, fields)
}

func TestContainersRunTogetherAndASidecarEndsAfterThem(t *testing.T) {
	const shared, await = "volumeMounts: [{name: s, mountPath: /s}]", "until test -e /s/%s; do sleep 0.05; done"
	status := startRunner(t).run("a", "volumes: [{name: s, emptyDir: {}}], initContainers: ["+
		shellContainer("side", "test -e /s/once || { touch /s/once; exit 1; }; trap 'exit 7' TERM; touch /s/side; sleep 600 & wait", "restartPolicy: Always, "+shared)+
		"], containers: ["+
		shellContainer("one", "touch /s/one; "+fmt.Sprintf(await, "two"), shared)+", "+
		shellContainer("two", "touch /s/two; "+fmt.Sprintf(await+";"+await, "one", "side")+"; echo last words; exit 3",
			"terminationMessagePolicy: FallbackToLogsOnError, "+shared)+"]")
	assert.Equal(t, corev1.PodFailed, status.Phase)
	assert.EqualValues(t, 0, status.ContainerStatuses[0].State.Terminated.ExitCode)
	assert.Equal(t, "last words\n", status.ContainerStatuses[1].State.Terminated.Message)
	assert.EqualValues(t, 7, status.InitContainerStatuses[0].State.Terminated.ExitCode)
	assert.EqualValues(t, 1, status.InitContainerStatuses[0].RestartCount)
}

func TestAPodIsReadyWhileItsProbesPass(t *testing.T) {
	r := startRunner(t)
	var healthy atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !healthy.Load() || request.URL.Path != "/health" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	require.NoError(t, r.create("a", "containers: ["+
		shellContainer("file", "touch /tmp/up; sleep 600", "readinessProbe: {timeoutSeconds: 30, exec: {command: [test, -e, /tmp/up]}}")+", "+
		shellContainer("tcp", "sleep 600", "readinessProbe: {tcpSocket: {port: "+address.Port()+"}}")+", "+
		shellContainer("http", "sleep 600", "ports: [{name: web, containerPort: "+address.Port()+"}], "+
			"readinessProbe: {periodSeconds: 1, failureThreshold: 1, httpGet: {port: web, path: /health}}")+"]"))
	status := r.until("a", func(status corev1.PodStatus) bool {
		return status.Phase == corev1.PodRunning && status.ContainerStatuses[0].Ready && status.ContainerStatuses[1].Ready
	})
	assert.False(t, podIsReady(status))
	healthy.Store(true)
	assert.Equal(t, "127.0.0.1", r.until("a", podIsReady).PodIP)
	healthy.Store(false)
	r.until("a", func(status corev1.PodStatus) bool { return !podIsReady(status) })

	elsewhere := shellContainer("main", "true", "readinessProbe: {tcpSocket: {host: elsewhere.invalid, port: 80}}")
	require.ErrorContains(t, r.create("b", "containers: ["+elsewhere+"]"), "cannot honour readinessProbe")
}

func TestASubPathIsPartOfItsVolumeAndNoMore(t *testing.T) {
	r := startRunner(t)
	podSpec := func(prepare, script, mounts string) string {
		return "volumes: [{name: s, emptyDir: {}}, {name: p, projected: {sources: [{secret: {name: db}}, {secret: {name: none, optional: true}}]}}], " +
			"initContainers: [" + shellContainer("first", prepare, "volumeMounts: [{name: s, mountPath: /s}]") + "], " +
			"containers: [" + shellContainer("main", script, "volumeMounts: ["+mounts+"]") + "]"
	}
	r.run("a", podSpec("echo file >/s/f; mkdir /s/d; echo folder >/s/d/g", "echo $(cat /in/f /tmp/d/g /password; ls /new; echo; ls /proc/$$$$/fd/5 2>/dev/null)",
		"{name: s, subPath: f, mountPath: /in/f}, {name: s, subPath: d, mountPath: /tmp/d}, {name: s, subPath: x/y, mountPath: /new}, "+
			"{name: p, subPath: password, mountPath: /password}"))
	assert.Contains(t, r.log("a"), " file folder secret\n")

	status := r.run("b", podSpec("ln -s "+t.TempDir()+" /s/link", "true", "{name: s, subPath: link, mountPath: /in}"))
	assert.Equal(t, "StartError", status.Reason)
	assert.Contains(t, status.Message, "path escapes")
	require.ErrorContains(t, r.create("c", podSpec("true", "true", "{name: s, subPath: ../.., mountPath: /in}")), "leads out")
}

func TestAHostPathMustBeInTheArtifactFolder(t *testing.T) {
	r := startRunner(t)
	podSpec := func(path string) string {
		return "volumes: [{name: s, hostPath: {type: DirectoryOrCreate, path: " + path + "}}], containers: [" +
			shellContainer("main", "echo kept >/s/file", "volumeMounts: [{name: s, mountPath: /s}]") + "]"
	}
	r.run("a", podSpec(r.ArtifactFolder+"/default"))
	kept, err := os.ReadFile(r.ArtifactFolder + "/default/file")
	require.NoError(t, err)
	assert.Equal(t, "kept\n", string(kept))
	for _, outside := range []string{"/..", "-beside"} {
		require.ErrorContains(t, r.create("b", podSpec(r.ArtifactFolder+outside)), "cannot honour hostPath")
	}
}

func TestAClaimIsAFolderOfItsWorkflowAlone(t *testing.T) {
	r, ctx := startRunner(t), t.Context()
	podSpec := func(script string) string {
		return "volumes: [{name: s, persistentVolumeClaim: {claimName: flow-work}}], containers: [" +
			shellContainer("main", script, "volumeMounts: [{name: s, mountPath: /s}]") + "]"
	}
	template, later := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "work"}}, runnerOwner
	later.UID = "second"
	uid, err := r.CreateObject(ctx, pod.Claim(runnerOwner, "test", template))
	require.NoError(t, err)
	r.run("a", podSpec("echo passed on >/s/file"))

	restarted, err := local.New(r.Options)
	require.NoError(t, err)
	again, err := restarted.CreateObject(ctx, pod.Claim(runnerOwner, "test", template))
	require.NoError(t, err)
	assert.Equal(t, uid, again)
	_, err = r.CreateObject(ctx, pod.Claim(later, "test", template))
	require.ErrorContains(t, err, "earlier workflow")
	require.NoError(t, r.DeleteObject(ctx, pod.ObjectRef{Kind: pod.KindClaim, Ref: pod.Ref{Owner: later, Name: "flow-work"}}))
	r.run("b", podSpec("cat /s/file"))
	assert.Contains(t, r.log("b"), "passed on")

	refs, err := r.Objects(ctx)
	require.NoError(t, err)
	require.Equal(t, []pod.ObjectRef{{Kind: pod.KindClaim, Ref: pod.Ref{Owner: runnerOwner, Name: "flow-work", UID: uid}}}, refs)
	require.NoError(t, r.DeleteObject(ctx, refs[0]))
	require.ErrorContains(t, r.create("c", podSpec("true")), "cannot honour persistentVolumeClaim")
}

func TestArtifactsClaimsAndContainersNeedNoCluster(t *testing.T) {
	output, code := newMachine(t).try(`
kind: Workflow
metadata: {name: a}
spec:
  entrypoint: main
  volumeClaimTemplates: [{metadata: {name: work}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  templates:
  - name: main
    steps:
    - [{name: server, template: server}]
    - [{name: make, template: make}]
    - [{name: list, template: list}, {name: use, template: use, arguments: {artifacts: [{name: tree, from: "{{steps.make.outputs.artifacts.tree}}"}]}}]
    outputs: {parameters: [{name: keys, globalName: keys, valueFrom: {parameter: "{{steps.list.outputs.result}}"}}]}
  - name: server
    daemon: true
    container:
      image: a
      command: [sh, -c, "echo daemon >/work/server; touch /tmp/up; exec sleep 600"]
      volumeMounts: [{name: work, mountPath: /work}]
      readinessProbe: {timeoutSeconds: 30, exec: {command: [test, -e, /tmp/up]}}
  - name: make
    sidecars: [{name: side, image: a, command: [sh, -c, "echo sidecar >/work/new; mv /work/new /work/side; exec sleep 600"], mirrorVolumeMounts: true}]
    container:
      image: a
      command: [sh, -ec, "until test -e /work/side; do sleep 0.05; done; mkdir /out; echo artifact >/out/file"]
      volumeMounts: [{name: work, mountPath: /work}]
    outputs: {artifacts: [{name: tree, path: /out, s3: {key: made/tree.tgz}}]}
  - name: list
    data: {source: {artifactPaths: {name: made, s3: {key: made}}}, transformation: []}
  - name: use
    inputs: {artifacts: [{name: tree, path: /in}, {name: text, path: /tmp/text, raw: {data: "raw\n"}}]}
    containerSet:
      volumeMounts: [{name: work, mountPath: /work}]
      containers:
      - {name: first, image: a, command: [sh, -c, "echo member >/work/first"]}
      - {name: main, image: a, dependencies: [first], command: [sh, -c, "cat /work/server /work/side /work/first /in/file /tmp/text | xargs"]}`, "run", "-")
	assert.Zero(t, code, output)
	assert.Contains(t, output, "daemon sidecar member artifact raw")
	assert.Contains(t, output, `["made/tree.tgz"]`)
}
