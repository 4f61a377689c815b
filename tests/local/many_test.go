package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func ofTeam(name, team string) string {
	return fmt.Sprintf("{kind: Workflow, metadata: {name: %s, labels: {team: %s}}, spec: {entrypoint: main, templates: [{name: main, suspend: {}}]}}", name, team)
}

func TestASelectorActsOnManyWorkflowsOnceItsCountIsAgreedTo(t *testing.T) {
	m := startDev(t)
	for name, team := range map[string]string{"a": "data", "b": "data", "c": "web"} {
		m.Apply(ofTeam(name, team))
	}
	named := func(arguments ...string) []string {
		return strings.Fields(m.run(append(arguments, "--output", "name")...))
	}
	m.refuses("this would terminate 2 Workflows in default: ", "terminate", "--selector", "team=data")
	m.refuses("give either names", "delete", "c", "--selector", "team=data")
	m.refuses("give either names", "delete", "--selector", "", "--yes")
	assert.Contains(t, m.run("retry", "--all", "--yes"), "There is no Workflow to retry")

	assert.ElementsMatch(t, []string{"a", "b"}, named("terminate", "--selector", "team=data", "--yes"))
	m.Finish("a")
	m.Finish("b")
	assert.Equal(t, []string{"c"}, named("stop", "--all", "--yes"))
	m.Finish("c")
	assert.ElementsMatch(t, []string{"a", "b"}, named("retry", "--selector", "team=data", "--yes"))
	assert.Equal(t, []string{"c"}, named("delete", "--selector", "team=web", "--yes"))

	assert.ElementsMatch(t, []string{"a", "b"}, named("list", "--since", "1h"))
	assert.Empty(t, named("list", "--since", "1ns", "--status", "Failed"))
	assert.Equal(t, []string{"c"}, named("list", "--archived"))
}

func TestCronsAreSuspendedTogetherAndABackfillIsCountedAndCancelled(t *testing.T) {
	m := startDev(t)
	for _, name := range []string{"one", "two"} {
		m.Apply(`{kind: CronWorkflow, metadata: {name: ` + name + `}, spec: {schedules: ["0 0 29 2 *"],
			workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {}}]}}}`)
	}
	assert.Contains(t, m.run("cron", "get", "one"), "Next:")
	assert.Equal(t, 2, strings.Count(m.run("cron", "suspend", "--all", "--yes"), "suspended"))

	backfill := []string{"cron", "backfill", "one", "--start", "2000-01-01", "--end", "2012-12-31"}
	assert.Contains(t, m.run(append(backfill, "--dry-run")...), "4 ticks would be queued, from 2000-02-29T00:00:00Z to 2012-02-29T00:00:00Z")
	assert.Contains(t, m.run("cron", "backfill", "one", "--cancel"), "0 ticks cancelled")
	m.run(backfill...)
	m.Until(events.KindCron, "one", harness.Has[events.CronTickFired](1))
	assert.Regexp(t, `(?s)Status: +Suspended.*Active: +one-951782400.*Queued ticks: +3.*Running +one-951782400`, m.run("cron", "get", "one"))

	assert.Contains(t, m.run("cron", "backfill", "one", "--cancel"), "3 ticks cancelled")
	m.run("resume", "one-951782400")
	history := m.Until(events.KindCron, "one", harness.Has[events.CronRunFinished](1))
	assert.Len(t, harness.Of[events.CronTickFired](history), 1)
	assert.NotContains(t, m.run("cron", "get", "one"), "Queued")
}

func TestTheListAndTheLogsGoToTheStepThatFailedTheRun(t *testing.T) {
	m := startDev(t)
	m.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, onExit: report, templates: [
		{name: main, steps: [[{name: optional, template: optional, continueOn: {failed: true}}], [{name: load, template: load}]]},
		{name: optional, container: {image: a, command: [sh, -c, "echo tolerated; exit 1"]}},
		{name: load, container: {image: a, command: [sh, -c, "echo disk full; exit 2"]}},
		{name: report, container: {image: a, command: [sh, -c, "echo no mail; exit 3"]}}]}}`)
	m.Finish("job")
	assert.Contains(t, m.run("list"), "load: main: Error (exit code 2)")
	assert.Regexp(t, `^job-load-\d+: disk full\n$`, m.run("logs", "job", "--failed"))

	m.Apply(ofTeam("waiting", "data"))
	m.refuses("waiting has not failed", "logs", "waiting", "--failed")
}

func TestADryRunShowsAParameterFilesValuesAndATemplatesHistoryItsEdits(t *testing.T) {
	m := startDev(t)
	write := func(content string) string {
		path := filepath.Join(t.TempDir(), "file.yaml")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	const template = `{kind: %s, metadata: {name: build}, spec: {entrypoint: main, arguments: {parameters: [{name: version}, {name: mode, value: %s}]},
		templates: [{name: main, suspend: {}}]}}`
	m.run("template", "create", write(fmt.Sprintf(template, "WorkflowTemplate", "quick")))
	parameters := []string{"--dry-run", "--parameter-file", write("version: 1.10\nmode: filed\n"), "--parameter", "mode=typed"}
	for _, source := range []string{"--from=template/build", write(fmt.Sprintf(template, "Workflow", "quick"))} {
		shown := m.run(append([]string{"submit", source}, parameters...)...)
		assert.Contains(t, shown, `value: "1.10"`)
		assert.Contains(t, shown, "value: typed")
		assert.NotContains(t, shown, "filed")
	}
	assert.Empty(t, m.liveWorkflows())

	m.run("template", "update", write(fmt.Sprintf(template, "WorkflowTemplate", "thorough")))
	assert.Regexp(t, `- +value: quick\n +\+ +value: thorough\n`, m.run("template", "history", "build"))
}
