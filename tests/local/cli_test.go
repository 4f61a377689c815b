package local

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const (
	examples  = "../../examples/"
	workflows = events.KindWorkflow
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// machine is one user's data folder, and perhaps a `wakeline dev` on it.
type machine struct {
	*harness.Server
	t       *testing.T
	dataDir string
}

func newMachine(t *testing.T) machine {
	t.Parallel()
	return machine{t: t, dataDir: harness.DataDir(t)}
}

func startDev(t *testing.T, flags ...string) machine {
	m, port := newMachine(t), harness.FreePort(t)
	m.Server = harness.Start(t, port, "default", append([]string{"dev", "--data-dir", m.dataDir, "--listen", fmt.Sprint("127.0.0.1:", port)}, flags...)...)
	return m
}

// try runs a command with its settings in the environment, beside a kubeconfig that must be left alone.
func (m machine) try(stdin string, arguments ...string) (output string, code int) {
	command := exec.Command(harness.Program, arguments...)
	command.Env = append(os.Environ(), "WAKELINE_DATA_DIR="+m.dataDir, "KUBECONFIG=/dev/null/none", "FROM_OUTSIDE=1")
	if m.Server != nil {
		command.Env = append(command.Env, "WAKELINE_SERVER="+m.Client.Server)
	}
	command.Stdin = strings.NewReader(stdin)
	said, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(m.t, err)
	}
	return string(said), command.ProcessState.ExitCode()
}

func (m machine) run(arguments ...string) string {
	m.t.Helper()
	output, code := m.try("", arguments...)
	require.Zero(m.t, code, output)
	return output
}

func onePod(name, settings, script string) string {
	return fmt.Sprintf("{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, %s templates: [{name: main, container: {image: a, command: [sh, -c, %q]}}]}}",
		name, settings, script)
}

func TestRunRunsTheExamples(t *testing.T) {
	m := newMachine(t)
	output := m.run("run", examples+"diamond.yaml", "-p", "text=one two", "--history")
	for _, want := range []string{"report | 2 words, 7 bytes", "Output summary = 2 words, 7 bytes", "WorkflowSucceeded"} {
		assert.Contains(t, output, want)
	}
	assert.Contains(t, m.run("run", examples+"loops.yaml"), "Output total = 46")
	failed, code := m.try("", "run", examples+"hooks.yaml")
	assert.Equal(t, 1, code)
	assert.Contains(t, failed, "build.hooks.alarm | build exited with 2")
	assert.Regexp(t, `\.onExit \| hooks-\w+ has Failed`, failed)
	assert.Contains(t, m.run("run", examples+"retry.yaml"), "try(2) | attempt 2")
	assert.Contains(t, m.run("run", examples+"retry.yaml", "-o", "json"), `"phase": "Succeeded"`)
}

func TestRunExitsWithTheResultAndRefusesByName(t *testing.T) {
	m := newMachine(t)
	for manifest, want := range map[string]string{
		onePod("a", "", "echo last words; exit 3"):                    "a | last words",
		onePod("a", "nodeSelector: {gpu: yes},", "true"):              "cannot honour nodeSelector; use a cluster, or run without by adding --local-ignore nodeSelector",
		onePod("a", "activeDeadlineSeconds: 1,", "sleep 600"):         "Step exceeded its deadline",
		strings.Replace(onePod("A", "", "true"), "image", "imgae", 1): "  spec.templates[0].container.imgae: unknown field; did you mean \"image\"?\n  metadata.name: ",
		onePod("a", "", "true") + "\n---\n" + onePod("b", "", "true"): "these files have 2",
	} {
		output, code := m.try(manifest, "run", "-")
		assert.Equal(t, 1, code)
		assert.Contains(t, output, want)
	}
	_, code := m.try(onePod("a", "nodeSelector: {gpu: yes},", "true"), "run", "-", "--local-ignore", "nodeSelector")
	assert.Zero(t, code)
}

func TestALocalStepSeesWhatItsPodDeclaresAndNoMore(t *testing.T) {
	m := newMachine(t)
	output, code := m.try(fmt.Sprintf(`
{kind: Secret, metadata: {name: db}, data: {password: c2VjcmV0}}
---
kind: Workflow
metadata: {name: a}
spec:
  entrypoint: main
  volumes: [{name: shared, emptyDir: {}}, {name: db, secret: {secretName: db}}]
  templates:
  - name: main
    initContainers: [{name: first, image: a, command: [sh, -c, "echo early >/shared/note"], mirrorVolumeMounts: true}]
    script:
      image: a
      command: [sh, -e]
      securityContext: {runAsUser: 8737}
      env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}, {name: URL, value: "db:$(PASSWORD)"}]
      volumeMounts: [{name: shared, mountPath: /shared}, {name: db, mountPath: /db}]
      source: |
        # %s
        test ! -e %s
        test ! -w /usr/bin
        echo "$(id -u) $(cat /shared/note /db/password | xargs) $URL ${FROM_OUTSIDE:-private}"`, strings.Repeat("long ", 50_000), m.dataDir), "run", "-")
	assert.Zero(t, code, output)
	assert.Contains(t, output, "a | 8737 early secret db:secret private")
}

func TestTheVerbsForWorkflows(t *testing.T) {
	m := startDev(t)
	assert.Contains(t, m.run("lint", examples+"diamond.yaml", examples+"retry.yaml", examples+"nightly.yaml"), "nightly.yaml is valid")
	said, _ := m.try("kind: workflow", "lint", "-")
	assert.Contains(t, said, `kind: "workflow" is not one of Workflow`)
	assert.Contains(t, m.run("submit", examples+"diamond.yaml", "--name", "first", "-l", "team=a", "--log"), "report | 5 words")
	assert.Regexp(t, `└─✔ report +report +\S+ +first-report-\d+`, m.run("get", "first"))
	assert.Regexp(t, `^first-report-\d+: 5 words, 30 bytes\n$`, m.run("logs", "@latest", "--grep", "words"))
	assert.Regexp(t, `^first-split-\d+: wake\n`, m.run("logs", "first", "--tail", "1"))
	assert.Contains(t, m.run("history", "first", "-o", "json"), `"actor":"admin","type":"WorkflowSubmitted"`)

	m.Apply(onePod("second", "", "sleep 600"))
	m.Until(workflows, "second", harness.Has[events.PodRunning](1))
	assert.Contains(t, m.run("explain", "second"), "second waits for pod second to finish")
	assert.Equal(t, "second\nfirst\n", m.run("list", "-o", "name"))
	assert.Equal(t, "first\n", m.run("list", "-o", "name", "--status", "Succeeded", "-l", "team"))
	assert.Regexp(t, `^second\nfirst\n:4\n`, m.run("__complete", "logs", ""))
	assert.Regexp(t, `^first\n:4\n`, m.run("__complete", "diff", "second", "f"))
	assert.Regexp(t, `^:4\n`, m.run("__complete", "cron", "get", ""))
	assert.Regexp(t, `^:0\n`, m.run("__complete", "submit", ""), "files")
	m.run("terminate", "second")
	output, code := m.try("", "watch", "second")
	assert.Equal(t, 1, code)
	assert.Contains(t, output, "Stopped with strategy 'Terminate'")

	output, code = m.try("", "delete", "nothing", "first")
	assert.Equal(t, 1, code)
	assert.Equal(t, "first deleted\nwakeline: workflows.argoproj.io \"nothing\" not found\n", output)
	assert.Equal(t, "second\n", m.run("list", "-A", "-o", "name"))
	assert.Contains(t, m.run("get", "first"), "Succeeded (removed; this is its history)")
}

func TestTheVerbsForCrons(t *testing.T) {
	m := startDev(t)
	m.run("cron", "create", examples+"nightly.yaml")
	m.run("cron", "suspend", "nightly")
	assert.Regexp(t, `nightly .* 30 4 \* \* \* Europe/Lisbon +Suspended`, m.run("cron", "list"))
	assert.Contains(t, m.run("explain", "nightly"), "waits for somebody to resume it")

	assert.Contains(t, m.run("cron", "backfill", "nightly", "--start", "2024-03-28", "--end", "2024-04-02"), "5 ticks queued")
	history := m.Until(events.KindCron, "nightly", harness.Has[events.CronRunRemoved](2))
	last := harness.Of[events.CronTickFired](history)[4]
	assert.Equal(t, time.Date(2024, 4, 1, 3, 30, 0, 0, time.UTC), last.ScheduledTime, "summer time has begun")
	assert.Contains(t, m.run("logs", last.Run.Name), "the report for 2024-04-01T03:30:00Z")

	m.run("cron", "update", examples+"nightly.yaml")
	assert.Contains(t, m.run("cron", "explain", "nightly"), "next: a run starts, at ")
	m.run("submit", "--from", "cron/nightly", "--wait")
	m.run("cron", "delete", "nightly")
	m.Until(workflows, last.Run.Name, harness.Has[events.WorkflowDeleted](1))
	assert.Contains(t, m.run("cron", "history", "nightly"), "CronDeleted")
}

func TestEditingATemplateDoesNotChangeARunningWorkflow(t *testing.T) {
	m, path := startDev(t), filepath.Join(t.TempDir(), "template.yaml")
	save := func(verb, word string) {
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `{kind: WorkflowTemplate, metadata: {name: t}, spec: {entrypoint: main, templates: [
			{name: main, steps: [[{name: wait, template: wait}], [{name: say, templateRef: {name: t, template: say}}]]},
			{name: wait, container: {image: a, command: [sleep, "1"]}}, {name: say, container: {image: a, command: [echo, %s]}}]}}`, word), 0o600))
		m.run("template", verb, path)
	}
	save("create", "old")
	m.run("submit", "--from", "template/t", "--name", "before")
	save("update", "new")
	assert.Contains(t, m.run("submit", "--from", "template/t", "--log"), "say | new")
	assert.Contains(t, m.run("logs", "before", "--follow"), ": old")
	assert.Regexp(t, `(?s)TemplateCreated.*TemplateUpdated`, m.run("template", "history", "t"))
	m.run("template", "delete", "t")
	output, _ := m.try("", "submit", "--from", "template/t")
	assert.Contains(t, output, `workflowtemplates.argoproj.io "t" not found`)
}

func TestDevSurvivesKill9(t *testing.T) {
	m := startDev(t)
	m.Apply(onePod("job", "", "echo once; sleep 2"))
	m.Until(workflows, "job", harness.Has[events.PodRunning](1))
	m.Kill()
	m.Restart()
	status, history := m.Finish("job")
	assert.Equal(t, events.Succeeded, status.Phase)
	assert.Len(t, harness.Of[events.PodCreated](history), 1)
	assert.Equal(t, "job: once\n", m.run("logs", "job"))

	output, _ := m.try("", "dev", "--listen", "127.0.0.1:0")
	assert.Contains(t, output, "another Wakeline is using it")
}
