//go:build cluster

package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// reusing is a line of a spec. Its pool has one worker.
func reusing(scope string) string {
	return fmt.Sprintf("podMetadata: {annotations: {wakeline.io/reuse: %s, wakeline.io/reuse-max: '1'}},", scope)
}

// inTurn is a workflow of steps named s0, s1 and so on, one after another, which go on after a failure.
func inTurn(name, settings string, templates ...string) string {
	var steps, named []string
	for i, template := range templates {
		steps = append(steps, fmt.Sprintf("[{name: s%d, template: s%[1]d, continueOn: {failed: true, error: true}}]", i))
		named = append(named, fmt.Sprintf("{name: s%d, %s}", i, template))
	}
	return fmt.Sprintf("{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, %s templates: [{name: main, steps: [%s]}, %s]}}",
		name, settings, strings.Join(steps, ", "), strings.Join(named, ", "))
}

// workersOf gives the UID of each assignment's worker.
func workersOf(history harness.History) (uids []string) {
	for _, assigned := range harness.Of[events.WorkerAssigned](history) {
		uids = append(uids, assigned.UID)
	}
	return uids
}

// asItsPodsSeeIt gives the arguments with which another replica builds the same pods as the fixture's own.
func (f fixture) asItsPodsSeeIt() []string {
	callback := strings.Replace(f.Client.Server, "127.0.0.1", os.Getenv("TESTCLUSTER_HOST"), 1)
	return []string{"--callback-url", callback, "--registry-mirror", "http://127.0.0.1:5000"}
}

func (f fixture) awaitNoPod() {
	harness.Eventually(f.T, "the namespace has no pod", func() bool {
		pods, err := f.kube.CoreV1().Pods(f.Namespace).List(f.T.Context(), metav1.ListOptions{})
		return err == nil && len(pods.Items) == 0
	})
}

func (f fixture) awaitLogged(workflow, line string) {
	harness.Eventually(f.T, "the log has "+line, func() bool { return strings.Contains(strings.Join(f.logs(workflow), "\n"), line) })
}

// witness is a server that steps tell of their running, by a path each.
type witness struct {
	url   string
	mu    sync.Mutex
	times map[string][]time.Time
}

func newWitness(t *testing.T) *witness {
	w := &witness{times: map[string][]time.Time{}}
	w.url = serveToPods(t, func(_ http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.times[r.URL.Path] = append(w.times[r.URL.Path], time.Now())
	})
	return w
}

// heard gives how many steps have run, and the times of those that have run more than once.
func (w *witness) heard() (steps int, repeated map[string][]time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	repeated = maps.Clone(w.times)
	maps.DeleteFunc(repeated, func(_ string, times []time.Time) bool { return len(times) == 1 })
	return len(w.times), repeated
}

func TestAStepInAWorkerGetsNothingOfTheOneBefore(t *testing.T) {
	f := setUp(t)
	const output = ", outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out, default: none}}]}"
	f.Apply(inTurn("job", reusing("workflow"),
		shell("echo first; echo -n mine >/tmp/out; setsid sleep 612 >/dev/null 2>&1 & exit 3")+output,
		shell(`echo second; ! grep -qs 'sleep.61[2]' /proc/[0-9]*/cmdline`)+output,
		shell("trap 'echo stopped; exit 0' TERM; sleep 600 & wait")+", activeDeadlineSeconds: 3",
		shell("echo last")))
	status, history := f.Finish("job")

	first, second := harness.Node(t, status, "s0"), harness.Node(t, status, "s1")
	assert.Equal(t, "3", first.Outputs.ExitCode)
	assert.Equal(t, "mine", first.Outputs.Parameters[0].Value)
	assert.Equal(t, map[string]string{"out": "none"}, f.parametersOf(second))
	assert.Equal(t, events.Failed, harness.Node(t, status, "s2").Phase)
	assert.Equal(t, events.Succeeded, harness.Node(t, status, "s3").Phase)
	workers := workersOf(history)
	assert.Equal(t, []string{workers[0], workers[0], workers[0], workers[0]}, workers)
	assert.Empty(t, harness.Of[events.PodCreated](history))

	f.awaitNoPod()
	assert.ElementsMatch(t, []string{"first", "second", "stopped", "last"}, f.logs("job"))
}

func TestStepsInAWorkerPassArtifacts(t *testing.T) {
	f := setUp(t)
	f.withRepository()
	f.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, ` + reusing("workflow") + ` templates: [
		{name: main, steps: [[{name: a, template: add}],
			[{name: b, template: add, arguments: {artifacts: [{name: in, from: "{{steps.a.outputs.artifacts.out}}"}]}}],
			[{name: c, template: add}]]},
		{name: add, inputs: {artifacts: [{name: in, path: /tmp/in, optional: true}]}, ` + shell("(cat /tmp/in; echo x) >/tmp/out; true") + `,
			outputs: {artifacts: [{name: out, path: /tmp/out}], parameters: [{name: out, valueFrom: {path: /tmp/out}}]}}]}}`)
	status, history := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Len(t, workersOf(history), 3)
	for step, want := range map[string]string{"a": "x", "b": "x\nx", "c": "x"} {
		assert.Equal(t, want, f.parametersOf(harness.Node(t, status, step))["out"], step)
	}
}

func TestAWorkerThatGoesLosesOnlyTheStepInIt(t *testing.T) {
	f := setUp(t)
	for name, remove := range map[string]func(worker string){
		"drained": func(worker string) { require.NoError(t, f.evict(worker)) },
		"deleted": func(worker string) { f.deletePod(worker, 0) },
	} {
		f.Apply(inTurn(name, reusing("workflow"), shell("true"), shell("trap 'exit 0' TERM; echo working; sleep 600 & wait"), shell("true")))
		f.awaitLogged(name, "working")
		worker := harness.Of[events.WorkerAssigned](f.Until(workflows, name, harness.Has[events.WorkerAssigned](2)))[1].Worker
		assert.Contains(t, f.explanation(workflows, name), "worker "+worker)
		remove(worker)

		status, history := f.Finish(name)
		for step, want := range map[string]events.Phase{"s0": events.Succeeded, "s1": events.Error, "s2": events.Succeeded} {
			assert.Equal(t, want, harness.Node(t, status, step).Phase, "%s of %s", step, name)
		}
		assert.Len(t, harness.Of[events.PodLost](history), 1, name)
		workers := workersOf(history)
		assert.NotEqual(t, workers[0], workers[len(workers)-1], name)
	}
}

func TestAWorkerKeepsAResultWhileWakelineIsDown(t *testing.T) {
	f := setUp(t)
	seen := newWitness(t)
	f.Apply(onePod("job", reusing("workflow"), shell("echo waiting; "+awaitsGo+"; echo -n kept >/tmp/out; wget -qO- "+seen.url+"/job")+
		", outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}"))
	f.awaitLogged("job", "waiting")
	_, metrics := f.Send(http.MethodGet, "/metrics", "", "")
	assert.Contains(t, metrics, fmt.Sprintf(`wakeline_workers{pool_namespace=%q,state="busy"} 1`, f.Namespace))

	f.Kill()
	f.letGo(f.pods("job")[0].Name)
	harness.Eventually(t, "the step has done its work", func() bool {
		steps, _ := seen.heard()
		return steps == 1
	})
	f.Restart()
	status, _ := f.Finish("job")
	assert.Equal(t, map[string]string{"out": "kept"}, f.parametersOf(harness.Node(t, status, "job")))
	_, repeated := seen.heard()
	assert.Empty(t, repeated)
}

func TestANamespacesWorkerServesTheWorkflowsOfEveryReplica(t *testing.T) {
	f := setUp(t)
	// The worker can reach only the first replica, whichever has its pool.
	other := f.replica(f.asItsPodsSeeIt()...)
	seen := newWitness(t)
	const count = 12
	step := shell("wget -qO- " + seen.url + "/{{pod.name}}")
	settings := "podMetadata: {annotations: {wakeline.io/reuse: namespace, wakeline.io/reuse-max: '1', wakeline.io/reuse-idle: 10s}},"
	for i := range count {
		other.Apply(inTurn(fmt.Sprint("w", i), settings, step, step))
	}
	workers := map[string]bool{}
	for i := range count {
		status, history := f.Finish(fmt.Sprint("w", i))
		assert.Equal(t, events.Succeeded, status.Phase, status.Message)
		assert.Empty(t, harness.Of[events.PodCreated](history))
		for _, uid := range workersOf(history) {
			workers[uid] = true
		}
	}
	assert.Less(t, len(workers), count/2)
	steps, repeated := seen.heard()
	assert.Equal(t, 2*count, steps)
	assert.Empty(t, repeated)
	f.awaitNoPod()
}

func TestAWorkflowsRequestsShareOneWorker(t *testing.T) {
	f := setUp(t)
	seen := newWitness(t)
	f.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, templates: [
		{name: main, steps: [[{name: ask, template: ask, withSequence: {count: 300}, arguments: {parameters: [{name: i, value: "{{item}}"}]}}]]},
		{name: ask, inputs: {parameters: [{name: i}]}, http: {url: "` + seen.url + `/{{inputs.parameters.i}}"}}]}}`)
	status, history := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	steps, repeated := seen.heard()
	assert.Equal(t, 300, steps)
	assert.Empty(t, repeated)
	workers := workersOf(history)
	assert.Equal(t, strings.Repeat(workers[0], 300), strings.Join(workers, ""))
}

func TestThePluginExampleRunsInAWorkerAndInAPodOfItsOwn(t *testing.T) {
	f := setUp(t)
	example, err := os.ReadFile("../../examples/plugin.yaml")
	require.NoError(t, err)
	for reuse, assignments := range map[string]int{"workflow": 1, "never": 0} {
		annotated := "- name: greet\n      metadata: {annotations: {wakeline.io/reuse: " + reuse + "}}\n"
		name := f.Apply(strings.Replace(string(example), "- name: greet\n", annotated, 1)).Metadata.Name
		status, history := f.Finish(name)
		assert.Equal(t, map[string]string{"greeting": "Hello, world"}, f.parametersOf(harness.Node(t, status, "greet")), reuse)
		assert.Len(t, workersOf(history), assignments, reuse)
		f.awaitNoRunningPod(name)
	}
}

// patientPlugin has a step wait once, and then fails it with whether it has a token of Kubernetes'.
const patientPlugin = `
apiVersion: v1
kind: ConfigMap
metadata: {name: patient-executor-plugin, labels: {workflows.argoproj.io/configmap-type: ExecutorPlugin}}
data:
  sidecar.container: |
    name: patient
    image: python:3
    ports: [{containerPort: 4356}]
    securityContext: {runAsUser: 65534}
    resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: 500m, memory: 64Mi}}
    command: [python3, -c]
    args:
      - |
        import http.server, json, os
        token: bool = os.path.exists("/var/run/secrets/kubernetes.io/serviceaccount/token")
        answers = [{"node": {"phase": "Running"}, "requeue": "1s"}, {"node": {"phase": "Failed", "message": f"token: {token}"}}]
        class Plugin(http.server.BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(answers.pop(0)).encode())
        http.server.HTTPServer(("", 4356), Plugin).serve_forever()
`

func TestAConfigMapsPluginIsAskedAgainAndHasNoToken(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("early", "", "plugin: {wait: {}}"))
	status, _ := f.Finish("early")
	assert.Contains(t, status.Message, "there is no executor plugin")

	f.kubectl(patientPlugin, "create", "--filename", "-")
	node := f.endOf("job", "plugin: {wait: {}}")
	assert.Equal(t, events.Failed, node.Phase)
	assert.Equal(t, "token: False", node.Message)
}
