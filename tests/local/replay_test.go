package local

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

func exitingTemplate(image string) string {
	return fmt.Sprintf(`{kind: WorkflowTemplate, metadata: {name: library}, spec: {templates: [
  {name: work, container: {image: %q, command: [sh, -c, "exit {{workflow.parameters.code}}"]}}]}}`, image)
}

func exitingWorkflow(name string, code int) string {
	return fmt.Sprintf(`{kind: Workflow, metadata: {name: %s, labels: {code: "%d"}}, spec: {entrypoint: main,
  arguments: {parameters: [{name: code, value: "%[2]d"}]},
  templates: [{name: main, steps: [[{name: work, templateRef: {name: library, template: work}}]]}]}}`, name, code)
}

// twoRuns has a run that succeeded and was deleted, and under its name one that failed with a newer template.
func twoRuns(t *testing.T) (m machine, good, bad client.Object, history harness.History) {
	m = startDev(t)
	m.Apply(exitingTemplate("tool:1"))
	good = m.Apply(exitingWorkflow("job", 0))
	_, history = m.Finish("job")
	m.run("delete", "job")
	_, code := m.try(exitingTemplate("tool:2"), "template", "update", "-")
	require.Zero(t, code)
	bad = m.Apply(exitingWorkflow("job", 3))
	m.Finish("job")
	return m, good, bad, history
}

func TestTimeTravel(t *testing.T) {
	m, good, _, history := twoRuns(t)
	started := harness.TimesOf[events.WorkflowStarted](history)[0]
	then, err := m.GetAt(t.Context(), workflows, "job", projections.Moment{Time: started})
	require.NoError(t, err)
	assert.Equal(t, good.Metadata.UID, then.Metadata.UID, "the run that had the name then")
	assert.Contains(t, string(then.Status), `"phase":"Running"`)

	shown := m.run("get", "job", "--at", started.Format(time.RFC3339Nano))
	assert.Regexp(t, `code = 0\n(?s:.*)◷ work +work +0s`, shown)
	assert.Regexp(t, `Status: +Pending`, m.run("get", "job", "--at", "1"))
	assert.Contains(t, m.run("get", "job", "--at", "2", "-o", "json"), `"resourceVersion": "2"`)
	for _, format := range []string{"", "json"} {
		m.refuses("there is no version 999", "get", "job", "--at", "999", "-o", format)
		m.refuses("did not exist yet", "get", "job", "--at", "2020-01-01T00:00:00Z", "-o", format)
	}
	m.refuses("neither a version", "get", "job", "--at", "0")

	m.run("template", "delete", "library")
	assert.Contains(t, m.run("template", "get", "library", "--at", "1"), "tool:1")
	assert.Contains(t, m.run("template", "get", "library", "--at", "2"), "tool:2")

	m.run("cron", "create", examples+"nightly.yaml")
	m.run("cron", "suspend", "nightly")
	assert.NotContains(t, m.run("cron", "get", "nightly", "--at", "1"), "suspend: true")
	assert.Contains(t, m.run("cron", "get", "nightly", "--at", "2"), "suspend: true")
}

func TestExportReplayAndDiff(t *testing.T) {
	m, good, bad, _ := twoRuns(t)
	_, history := m.Finish("job")
	folder, goodUID := filepath.Join(t.TempDir(), "runs"), string(good.Metadata.UID)
	assert.Contains(t, m.run("export", "-A", "--since", "1h", "--to", folder), "[2/2]")
	assert.Contains(t, m.run("export", "-l", "code=0", "--to", folder), "[1/1]")
	m.refuses("no run is selected", "export", "--until", "7d", "--to", folder)
	m.refuses("not found", "export", "nobody")
	goodFile, badFile := filepath.Join(folder, "default_job_"+goodUID+".jsonl"), filepath.Join(folder, "default_job_"+string(bad.Metadata.UID)+".jsonl")

	var byServer, byFiles projections.Diff
	require.NoError(t, json.Unmarshal([]byte(m.run("diff", goodUID, "default/job", "-o", "json")), &byServer))
	assert.Equal(t, []projections.Change{{Path: "code", A: new("0"), B: new("3")}}, byServer.Arguments)
	assert.Contains(t, byServer.Templates, projections.Change{Path: "WorkflowTemplate/library.version", A: new("1"), B: new("2")})
	text := m.run("diff", goodFile, "job")
	for _, want := range []string{"library/work.main: tool:1 → tool:2", "exitCode: 0 → 3", "work: Succeeded"} {
		assert.Contains(t, text, want)
	}
	_, err := m.Diff(t.Context(), wire.RunRef{Namespace: "default", Name: "job"}, wire.RunRef{Namespace: "elsewhere", Name: "job", UID: goodUID})
	assert.True(t, client.HasCode(err, wire.CodeNotFound), "a UID does not reach across namespaces: %v", err)
	_, err = client.Call[struct{}](t.Context(), m.Client, http.MethodGet, m.Route(workflows, "job", "export"), url.Values{"at": {"2"}}, nil)
	assert.ErrorContains(t, err, "must be a time")

	for _, listing := range []string{m.run("history", "job", "-o", "json"), m.run("audit", "-o", "json")} {
		assert.Contains(t, listing, "NodeFailed")
		assert.NotRegexp(t, `decidedOn|"move"`, listing, "only an export shows inputs")
	}

	m.Stop()
	require.NoError(t, json.Unmarshal([]byte(m.run("diff", goodFile, badFile, "-o", "json")), &byFiles))
	assert.Equal(t, byServer.Nodes, byFiles.Nodes)
	assert.Regexp(t, `WorkflowSubmitted(?s:.*)WorkflowFailed(?s:.*)✖ work`, m.run("replay", badFile))
	assert.Regexp(t, `PodCreated(?s:.*)◷ work(?s:.*)NodeFailed(?s:.*)✖ work`, m.run("replay", badFile, "--trees"))
	begun := slices.Index(history.Names(), "NodeStarted") + 1
	assert.Regexp(t, `Status: +Running`, m.run("replay", badFile, "--at", fmt.Sprint(begun)))
	assert.Contains(t, m.run("replay", "--check", folder), "2 the same, 0 different")
	assert.NotContains(t, m.run("replay", "--check", folder), "folded")
	const ofTheRelease = "../upgrade/testdata/86e170a/exports"
	assert.Contains(t, m.run("replay", "--check", ofTheRelease), "those were only folded, to the same result")

	recorded, err := os.ReadFile(badFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(badFile, []byte(strings.Replace(string(recorded), `"WorkflowFailed"`, `"WorkflowSucceeded"`, 1)), 0o600))
	m.refuses("today:    WorkflowFailed", "replay", "--check", folder)
	require.NoError(t, os.WriteFile(badFile, recorded[:len(recorded)/2], 0o600))
	m.refuses("1 the same, 0 different, 1 unreadable", "replay", "--check", folder)
	m.refuses("has no file", "replay", "--check", t.TempDir())
}
