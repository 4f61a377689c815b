package local

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func (m machine) crash() {
	m.Kill()
	m.Restart()
}

// refuses runs a command that must fail with that text.
func (m machine) refuses(want string, arguments ...string) string {
	m.t.Helper()
	output, code := m.try("", arguments...)
	assert.Equal(m.t, 1, code, output)
	assert.Contains(m.t, output, want)
	return output
}

func fileOf(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// gate is a workflow that runs until it is resumed.
func gate(name, settings string) string {
	return fmt.Sprintf("{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, %s templates: [{name: main, suspend: {}}]}}", name, settings)
}

func TestTheApprovalExample(t *testing.T) {
	m := startDev(t)
	const approve = "--node-field-selector=displayName=approve"
	m.run("submit", examples+"approval.yaml")
	m.Until(workflows, "release", harness.Has[events.NodeStarted](3))
	assert.Contains(t, m.run("get", "release"), "ǁ approve")
	m.refuses("has not been supplied", "resume", "release")
	m.refuses("no Suspend node", "node", "set", "release", "--node-field-selector=displayName=other", "-p", "target=staging")
	m.run("node", "set", "release", approve, "-p", "target=staging")
	m.run("suspend", "release")
	m.crash()

	m.run("resume", "release", approve)
	assert.Contains(t, m.run("get", "release"), "Running (suspended)")
	assert.NotContains(t, m.run("get", "release"), "deploy")
	m.run("resume", "release")
	assert.Contains(t, m.run("watch", "release"), "release was resumed by admin")
	assert.Contains(t, m.run("logs", "release"), "deploying to staging")
	m.refuses("cannot suspend a completed workflow", "suspend", "release")

	m.run("submit", examples+"approval.yaml", "--name", "rejected")
	m.Until(workflows, "rejected", harness.Has[events.NodeStarted](3))
	m.run("stop", "rejected", approve, "-m", "not today")
	status, _ := m.Finish("rejected")
	assert.Equal(t, []any{events.Failed, "not today"}, []any{status.Phase, harness.Node(t, status, "approve").Message})
}

func TestRunSaysHowToResume(t *testing.T) {
	m := newMachine(t)
	command := exec.Command(harness.Program, "run", fileOf(t, gate("waits", "")), "--data-dir", m.dataDir)
	output, err := command.StdoutPipe()
	require.NoError(t, errors.Join(err, command.Start()))
	t.Cleanup(func() { _ = command.Process.Signal(os.Interrupt) }) // Only a failure leaves it running.
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if hint, found := strings.CutPrefix(lines.Text(), "To go on: wakeline "); found {
			m.run(strings.Fields(hint)...)
		}
	}
	require.NoError(t, command.Wait())
}

const failsUntilFixed = `
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  arguments: {parameters: [{name: code, value: "3"}]}
  templates:
  - name: main
    steps: [[{name: fetch, template: fetch}], [{name: load, template: load}]]
  - {name: fetch, container: {image: a, command: [echo, fetched]}}
  - {name: load, container: {image: a, command: [sh, -c, "echo loading {{workflow.parameters.code}}; exit {{workflow.parameters.code}}"]}}`

func TestARetryContinuesTheHistoryAndKeepsTheEarlierRun(t *testing.T) {
	m := startDev(t)
	m.Apply(failsUntilFixed)
	m.Finish("job")
	firstPod := regexp.MustCompile(`job-load-\d+`).FindString(m.run("get", "job"))
	m.refuses(`no parameter "typo"`, "retry", "job", "-p", "typo=0")
	m.refuses("load | loading 4", "retry", "job", "-p", "code=4", "--log")
	m.run("retry", "job", "-p", "code=0")
	m.crash()

	status, history := m.Finish("job")
	assert.Equal(t, events.Succeeded, status.Phase)
	assert.Len(t, harness.Of[events.PodCreated](history), 4, "fetch ran once")
	assert.Regexp(t, `(?s)Succeeded.*Run 1, .* ended as Failed.*exit code 3.*Run 2, .*exit code 4`, m.run("get", "job"))
	assert.Regexp(t, `^\S+: loading 0\n$`, m.run("logs", "job", firstPod), "the name that the argo CLI works out")
	assert.Regexp(t, `^\S+: loading 3\n\S+: loading 4\n$`, m.run("logs", "job", "--earlier"))

	m.refuses("Cannot retry a workflow in phase Succeeded", "retry", "job")
	m.run("retry", "job", "--restart-successful", "--node-field-selector", "templateName=fetch", "--wait")
	_, history = m.Finish("job")
	assert.Len(t, harness.Of[events.PodCreated](history), 6)
}

func TestResubmitCopiesARemovedWorkflowToo(t *testing.T) {
	m := startDev(t)
	m.Apply(failsUntilFixed)
	m.Finish("job")
	m.run("delete", "job")
	m.refuses("can only be resubmitted", "retry", "job")
	copied := strings.TrimSpace(m.run("resubmit", "job", "--memoized", "-p", "code=0", "-o", "name"))
	m.crash()
	status, _ := m.Finish(copied)
	assert.Equal(t, events.Succeeded, status.Phase)
	assert.Contains(t, harness.Node(t, status, "fetch").Message, "original pod: job-")
	assert.Contains(t, m.run("resubmit", copied, "--log"), "fetch | fetched")
	m.refuses("memoized", "resubmit", copied, "--memoized")
}

func TestADatabaseLimitAndTheListOfLocks(t *testing.T) {
	m := startDev(t)
	m.refuses("not found", "limit", "get", "db/main")
	m.run("limit", "set", "db/main", "1")
	const limited = "synchronization: {semaphores: [{database: {key: db/main}}]},"
	m.Apply(gate("first", limited))
	m.Until(workflows, "first", harness.Has[events.LockAcquired](1))
	m.Apply(gate("second", limited))
	m.Until(workflows, "second", harness.Has[events.LockAwaited](1))
	m.crash()
	assert.Regexp(t, `default/Database/db/main +1/1 +holds +default/first .*\n +waits #1 +default/second`, m.run("locks"))
	assert.Contains(t, m.run("explain", "second"), "held by first")

	m.run("limit", "set", "db/main", "2")
	m.Until(workflows, "second", harness.Has[events.NodeStarted](1))
	assert.Equal(t, "2\n", m.run("limit", "get", "db/main"))
	m.Until(events.KindLock, "Database/db/main", harness.Has[events.LimitSet](2))
	status, _ := m.request(http.MethodPost, "sync/default", `{"type": "DATABASE", "key": "db/main", "limit": 9}`)
	assert.Equal(t, http.StatusConflict, status)
	status, answer := m.request(http.MethodPost, "sync/default", `{"cmName": "limits", "key": "a", "limit": 9}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, answer, "edit the ConfigMap")
	m.run("limit", "delete", "db/main")
	m.refuses("not found", "limit", "delete", "db/main")
}

func TestClearingACache(t *testing.T) {
	m := startDev(t)
	path := fileOf(t, `{kind: Workflow, metadata: {generateName: a-}, spec: {entrypoint: main, templates: [
		{name: main, memoize: {key: k, cache: {configMap: {name: results}}}, container: {image: a, command: [echo, worked]}}]}}`)
	assert.Contains(t, m.run("submit", path, "--log"), "| worked")
	m.crash()
	assert.Contains(t, m.run("submit", path, "--log"), "from the cache")
	m.run("cache", "clear", "results")
	assert.Contains(t, m.run("submit", path, "--log"), "| worked")
}

func TestTheOperatorsDefaultsAndParallelism(t *testing.T) {
	m := startDev(t, "--parallelism", "1", "--workflow-defaults", fileOf(t, "{metadata: {labels: {team: data}}, spec: {ttlStrategy: {secondsAfterSuccess: 0}}}"))
	m.Apply(gate("first", ""))
	m.Until(workflows, "first", harness.Has[events.NodeStarted](1))
	m.Apply(gate("second", ""))
	m.crash()
	assert.Equal(t, "second\n", m.run("list", "-l", "team=data", "--status", "Pending", "-o", "name"))
	assert.Regexp(t, `Parallelism/workflows +1/1 +holds +default/first`, m.run("locks", "-A"))
	m.run("resume", "first")
	m.Until(workflows, "first", harness.Has[events.TTLExpired](1))
	m.Until(workflows, "second", harness.Has[events.NodeStarted](1))

	m.refuses("spec.paralelism: unknown field", "run", examples+"loops.yaml", "--workflow-defaults", fileOf(t, "spec: {paralelism: 1}"))
	m.refuses("spec.podGC.strategy", "run", examples+"loops.yaml", "--workflow-defaults", fileOf(t, "spec: {podGC: {strategy: Soon}}"))
	m.refuses("s3.bucket: is required", "run", examples+"loops.yaml", "--artifact-repository", fileOf(t, "s3: {endpoint: s3.example}"))
}

func TestTheMetricsExample(t *testing.T) {
	m := startDev(t)
	scrape := func() string {
		_, answer := m.Send(http.MethodGet, "/metrics", "", "")
		return answer
	}
	m.Apply(gate("waits", `metrics: {prometheus: [{name: age, help: Age, gauge: {realtime: true, value: "{{workflow.duration}}"}}]},`))
	m.Until(workflows, "waits", harness.Has[events.MetricsEmitted](1))
	m.crash()
	harness.Eventually(t, "the realtime gauge is back", func() bool { return strings.Contains(scrape(), "\nargo_workflows_age ") })
	m.run("delete", "waits")
	assert.NotContains(t, scrape(), "argo_workflows_age")

	m.run("submit", examples+"metrics.yaml", "--wait")
	page, err := os.ReadFile("../../docs/metrics.md")
	require.NoError(t, err)
	documented := regexp.MustCompile(`(?m)^argo_workflows_.*\n`).FindAllString(string(page), -1)
	require.NotEmpty(t, documented)
	harness.Eventually(t, "the run is counted", func() bool { return strings.Contains(scrape(), "argo_workflows_load_runs") })
	assert.Subset(t, slices.Collect(strings.Lines(scrape())), documented)
}

const writesArtifacts = `
kind: Workflow
metadata: {name: site}
spec:
  entrypoint: main
  templates:
  - name: main
    inputs: {artifacts: [{name: page, path: /tmp/page, raw: {data: "<script>1</script>"}}]}
    container: {image: a, command: [sh, -c, "mkdir -p /tmp/out/sub; cp /tmp/page '/tmp/out/<b> 100%.html'; echo deep >/tmp/out/sub/a"]}
    outputs: {artifacts: [{name: files, path: /tmp/out, archive: {none: {}}}, {name: packed, path: /tmp/out/sub}]}`

func TestArtifactsAreServedAsUntrusted(t *testing.T) {
	m := startDev(t)
	uid := string(m.Apply(writesArtifacts).Metadata.UID)
	m.Finish("site")
	m.crash()
	for route, want := range map[string]string{
		"/input-artifacts/default/site/site/page":                                         "<script>1</script>",
		"/artifacts/default/site/site/packed":                                             "\x1f\x8b",
		"/artifacts-by-uid/" + uid + "/site/packed":                                       "\x1f\x8b",
		"/artifact-files/default/workflows/site/site/outputs/files/%3Cb%3E%20100%25.html": "<script>1</script>",
	} {
		response, answer := m.Send(http.MethodGet, route, "", "")
		assert.True(t, response.Status == http.StatusOK && strings.HasPrefix(answer, want), "%s: %d %q", route, response.Status, answer)
		header := response.Header
		assert.Regexp(t, "^attachment; .* nosniff sandbox;",
			header.Get("Content-Disposition")+" "+header.Get("X-Content-Type-Options")+" "+header.Get("Content-Security-Policy"))
	}
	_, listing := m.Send(http.MethodGet, "/artifact-files/default/workflows/site/site/outputs/files", "", "")
	assert.Contains(t, listing, `<a href="./%3Cb%3E%20100%25.html">&lt;b&gt; 100%.html</a></li><li><a href="./sub/">sub/</a>`)
	for route, want := range map[string]int{
		"/artifact-files/default/workflows/site/site/outputs/files/..%2Fpacked.tgz": http.StatusBadRequest,
		"/artifact-files/default/workflows/site/site/outputs/files/missing":         http.StatusNotFound,
		"/artifact-files/other/archived-workflows/" + uid + "/site/outputs/packed":  http.StatusNotFound,
		"/artifacts-by-uid/x/site/packed":                                           http.StatusNotFound,
	} {
		response, answer := m.Send(http.MethodGet, route, "", "")
		assert.Equal(t, want, response.Status, "%s: %s", route, answer)
	}

	folder := t.TempDir()
	m.run("cp", "site", folder, "--path", "{artifactName}")
	assert.FileExists(t, filepath.Join(folder, "packed", "packed.tgz"))
	assert.FileExists(t, filepath.Join(folder, "files", "<b> 100%.html"))
	deep, err := os.ReadFile(filepath.Join(folder, "files", "sub", "a"))
	require.NoError(t, err)
	assert.Equal(t, "deep\n", string(deep))
}

func TestACollectedArtifactIsNotServed(t *testing.T) {
	m := startDev(t)
	m.Apply(strings.Replace(writesArtifacts, "/tmp/out/sub}", "/tmp/out/sub, artifactGC: {strategy: OnWorkflowCompletion}}", 1))
	m.Until(workflows, "site", harness.Has[events.ArtifactsDeleted](1))
	_, answer := m.Send(http.MethodGet, "/artifacts/default/site/site/packed", "", "")
	assert.Contains(t, answer, "artifactGC has deleted")
	assert.Regexp(t, "packed +deleted by artifactGC", m.run("get", "site"))
	assert.NotContains(t, m.run("cp", "site", t.TempDir()), "packed")
}

func TestRunSaysWhereTheOutputsAre(t *testing.T) {
	m := newMachine(t)
	assert.FileExists(t, regexp.MustCompile(`/\S+packed.tgz`).FindString(m.run("run", fileOf(t, writesArtifacts))))
}

func TestAnUploadIsAWorkflowsInput(t *testing.T) {
	m := startDev(t)
	m.Apply(`{kind: WorkflowTemplate, metadata: {name: show}, spec: {entrypoint: main, arguments: {artifacts: [{name: note, s3: {key: none}}]},
		templates: [{name: main, inputs: {artifacts: [{name: note, path: /tmp/note}]}, container: {image: a, command: [cat, /tmp/note]}}]}}`)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", `..\..\note.txt`)
	require.NoError(t, err)
	fmt.Fprintln(file, "uploaded")
	require.NoError(t, form.Close())
	response, answer := m.Send(http.MethodPost, "/upload-artifacts/default/show/other", form.FormDataContentType(), body.String())
	assert.Equal(t, http.StatusBadRequest, response.Status, answer)
	_, answer = m.Send(http.MethodPost, "/upload-artifacts/default/show/note", form.FormDataContentType(), body.String())
	var uploaded wire.Uploaded
	require.NoError(t, json.Unmarshal([]byte(answer), &uploaded))
	require.Regexp(t, `^uploads/default/[-0-9a-f]+/note.txt$`, uploaded.Key, answer)

	status, answer := m.request(http.MethodPost, "workflows/default/submit", fmt.Sprintf(
		`{"resourceKind": "WorkflowTemplate", "resourceName": "show", "submitOptions": {"name": "shows", "artifacts": ["note=%s"]}}`, uploaded.Key))
	require.Equal(t, http.StatusOK, status, answer)
	m.Finish("shows")
	assert.Equal(t, "shows: uploaded\n", m.run("logs", "shows"))
}

func TestRunShowsEveryMemberOfAContainerSet(t *testing.T) {
	output := newMachine(t).run("run", fileOf(t, `{kind: Workflow, metadata: {name: set}, spec: {entrypoint: main, templates: [{name: main, containerSet: {containers: [
		{name: a, image: a, command: [echo, from a]}, {name: b, image: a, command: [echo, from b], dependencies: [a]}]}}]}}`))
	assert.Contains(t, output, "| from a")
	assert.Contains(t, output, "| from b")
}
