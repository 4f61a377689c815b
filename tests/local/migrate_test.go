package local

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const onlyArchived = "workflows.argoproj.io/workflow-archiving-status: Persisted"

func folderOf(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return folder
}

func controllerConfig(data string) string {
	return "{kind: ConfigMap, metadata: {name: argo-workflow-controller-configmap}, data: " + data + "}"
}

func TestMigrateCheckReadsAFolderAsItIsSaved(t *testing.T) {
	caller := func(name, ref string) string {
		return fmt.Sprintf("{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: m, templates: [{name: m, steps: [[{name: a, templateRef: %s}]]}]}}", name, ref)
	}
	m, folder := newMachine(t), folderOf(t, map[string]string{
		"plain.YML":         "\ufeff# A comment.\r\n---\r\n" + gate("plain", "") + "\r\n---\r\n{kind: Service}\r\n---\r\n",
		"deep/er/list.json": `{"kind": "List", "items": [{"kind": "WorkflowTemplate", "metadata": {"name": "web"}, "spec": {"templates": [{"name": "get", "http": {"url": "http://a.test"}}]}}]}`,
		"callers.yaml": strings.Join([]string{caller("inherits", "{name: web, template: get}"), caller("misspelt", "{name: web, template: got}"),
			caller("trusting", "{name: absent, template: a}")}, "\n---\n"),
		"plugin.yaml":            "{kind: WorkflowTemplate, metadata: {name: p}, spec: {templates: [{name: a, archiveLocation: {plugin: {name: a}}}]}}",
		"plugins.yaml":           "{kind: ConfigMap, metadata: {name: a, labels: {workflows.argoproj.io/configmap-type: ExecutorPlugin}}, data: {sidecar.container: '{name: a, image: a}'}}",
		"broken.yaml":            "kind: Workflow\nspec:\n\tentrypoint: a\n",
		"chart/Chart.yaml":       "name: chart",
		"chart/templates/a.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {name: '{{ .Release.Name }}'}\n",
		"chart/templates/b.yaml": "{{- if .Values.on }}\nkind: Service\n{{- end }}\n",
		"config.yaml":            controllerConfig("{parallelism: '3', sso: 'issuer: a', links: '[{name: a}]'}"),
		"README.md":              "text",
		".git/config.yaml":       "{{{",
	})
	said, code := m.try("", "migrate", "check", folder)
	assert.Equal(t, 2, code)
	for _, line := range []string{
		`unchanged +Workflow default/plain \(.*plain.YML, document 1\)`,
		`differs +Workflow default/inherits .*\n +it inherits the findings of WorkflowTemplate web\n`,
		`differs +WorkflowTemplate default/web .*\n +spec.templates\[0\].http: .* \[action-pod\]`, `differs +1 +3 +action-pod: `,
		`unsupported +Workflow default/misspelt .*\n.*'got' undefined`,
		`unchecked +Workflow default/trusting .*\n +WorkflowTemplate "absent" is not among the inputs`,
		`spec.templates\[0\].archiveLocation.plugin: not supported`, `broken.yaml: .* indented with a tab`, `a.yaml: it is a Helm template`,
		`honoured +parallelism`, `unsupported +sso`, `not needed +links`, `unsupported +sidecar.container.*needs the port`,
		`Helm template of another kind: 1, Service: 1, document without a kind: 1, file that is not YAML or JSON: 1\.`,
		`Objects: 6 \(unchanged: 1, differing: 2, unsupported: 2\). Unreadable files: 2. Unsupported keys of ConfigMaps: 2.`,
	} {
		assert.Regexp(t, line, said)
	}
	var report struct{ Summary map[string]int }
	require.NoError(t, json.Unmarshal([]byte(m.run("migrate", "check", filepath.Join(folder, "deep"), "-o", "json")), &report))
	assert.Equal(t, map[string]int{"unchanged": 0, "differs": 1, "unsupported": 0}, report.Summary)
	_, code = m.try("", "migrate", "check", filepath.Join(folder, "absent"))
	assert.Equal(t, 1, code)
}

func TestMigrateImportKeepsWhatUsersHaveDoneSince(t *testing.T) {
	m, argo := startDev(t), startMockArgo(t)
	template := func(name string, number int, body string) {
		argo.put("workflow-templates", fmt.Sprintf("{%s, spec: {entrypoint: m, templates: [{name: m, %s}]}}", argoMetadata(name, number, ""), body))
	}
	cron := func(name string, number int, settings string) {
		argo.put("cron-workflows", fmt.Sprintf("{%s, spec: {%s, workflowSpec: {workflowTemplateRef: {name: caller}}}}", argoMetadata(name, number, ""), settings))
	}
	template("caller", 1, "steps: [[{name: a, templateRef: {name: callee, template: m}}]]")
	template("callee", 2, "suspend: {}")
	template("edited", 3, "suspend: {}")
	template("deleted", 4, "suspend: {}")
	cron("active", 5, "schedules: ['@yearly']")
	cron("paused", 6, "schedules: ['@yearly'], suspend: true")
	argo.put("cluster-workflow-templates", "{metadata: {name: shared, uid: u}, spec: {templates: [{name: m, suspend: {}}]}}")
	argo.put("workflow-event-bindings", "{"+argoMetadata("hook", 7, "")+", spec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: caller}}}}")
	migrate := func(flags ...string) string {
		return m.run(append(append([]string{"migrate"}, flags...), argo.flags...)...)
	}

	assert.Contains(t, migrate("check"), "Objects: 8 (unchanged: 6, differing: 2,")
	assert.Contains(t, migrate("import", "--dry-run"), "8 created")
	assert.Empty(t, m.run("template", "list", "-o", "name"))
	assert.Contains(t, migrate("import"), "8 created")
	assert.Contains(t, m.run("cron", "get", "active", "-o", "yaml"), "suspend: true")
	assert.Equal(t, "active\n", m.run("cron", "list", "-l", "wakeline.io/active-in-argo", "-o", "name"))
	assert.Contains(t, migrate("import"), "0 created, 0 updated, 8 unchanged")

	m.run("cron", "resume", "active")
	m.run("template", "delete", "deleted")
	m.run("template", "update", fileOf(t, strings.Replace(m.run("template", "get", "edited", "-o", "yaml"), "suspend: {}", "suspend: {duration: 7s}", 1)))
	template("callee", 2, "suspend: {duration: 5s}")
	cron("active", 5, "schedules: ['0 0 1 2 *']")
	said := migrate("import")
	for _, line := range []string{`updated +WorkflowTemplate default/callee`, `kept .*/edited: .* edited in Wakeline`, `kept .*/deleted: .* deleted in`, `kept .*/active: .* resumed in`} {
		assert.Regexp(t, line, said)
	}
	assert.Contains(t, m.run("template", "get", "edited", "-o", "yaml"), "7s")
	assert.Contains(t, migrate("import", "--overwrite"), "1 created, 2 updated, 5 unchanged")
	overwritten := m.run("cron", "get", "active", "-o", "yaml")
	assert.Contains(t, overwritten, "0 0 1 2 *")
	assert.NotContains(t, overwritten, "suspend: true")

	said, code := m.try("", append([]string{"migrate", "import"}, append(argo.flags, "--argo-header", "Authorization: wrong")...)...)
	assert.Equal(t, 1, code)
	assert.Contains(t, said, "token not valid")
}

func TestAnImportedRunIsWholeAndOwesNothing(t *testing.T) {
	m, argo := startDev(t), startMockArgo(t)
	argo.put("workflows", argoRun("job", 1, "team: data"))
	argo.put("workflows", "{"+argoMetadata("going", 2, "")+", spec: {}, status: {phase: Running}}")
	argo.put("workflows", strings.Replace(argoRun("plugged", 3, ""), "entrypoint: work", "templateDefaults: {archiveLocation: {plugin: {name: a}}}, entrypoint: work", 1))
	argo.put("workflows", strings.Replace(argoRun("expired", 4, ""), "entrypoint: work", "ttlStrategy: {secondsAfterFailure: 5}, entrypoint: work", 1))
	for number := 5; number <= 104; number++ {
		argo.put("workflows", argoRun("job", number, onlyArchived))
	}
	migrate := append([]string{"migrate", "import"}, argo.flags...)
	assert.Regexp(t, `(?s)plugged: it cannot be resubmitted: spec.templateDefaults.archiveLocation.plugin.*103 created, 0 updated, 0 unchanged, 0 kept, 1 skipped`, m.run(migrate...))
	assert.Contains(t, m.run(migrate...), "0 created, 0 updated, 103 unchanged")
	assert.Equal(t, 103, argo.reads)

	var original client.Object
	require.NoError(t, yaml.Unmarshal([]byte(argoRun("job", 1, "")), &original))
	job, err := m.Get(t.Context(), workflows, "job")
	require.NoError(t, err)
	assert.Equal(t, original.Metadata.UID, job.Metadata.UID)
	assert.Equal(t, original.Metadata.CreationTimestamp, job.Metadata.CreationTimestamp)
	assert.Subset(t, job.Metadata.Labels, map[string]string{"team": "data", "workflows.argoproj.io/creator": "someone", "wakeline.io/imported": "true"})
	var was, is map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(original.Status, &was))
	require.NoError(t, json.Unmarshal(job.Status, &is))
	for _, field := range []string{"phase", "message", "progress", "startedAt", "finishedAt", "nodes", "outputs"} {
		assert.JSONEq(t, string(was[field]), string(is[field]), field)
	}
	assert.Regexp(t, `(?s)├─✔ a .*│ ├─✖ a\(0\).*│ └─✔ a\(1\).*├─✖ ab .*│ └─✖ ab\(0:x\).*└─✔ onExit.*s3://old/k/report.tgz`, m.run("get", "job"))
	assert.ElementsMatch(t, []string{"job", "plugged"}, strings.Fields(m.run("list", "-o", "name")))
	archive, err := client.Call[struct{ Items []client.Object }](t.Context(), m.Client, http.MethodGet, "/api/v1/archived-workflows", url.Values{"namespace": {"default"}}, nil)
	require.NoError(t, err)
	assert.Len(t, archive.Items, 103)

	for command, refusal := range map[string]string{"retry job": "imported from Argo", "resubmit job --memoized": "cannot be reused", "resubmit plugged": "spec.templateDefaults.archiveLocation.plugin"} {
		said, code := m.try("", strings.Fields(command)...)
		assert.Equal(t, 1, code, said)
		assert.Regexp(t, refusal, said)
	}
	again := strings.TrimSpace(m.run("resubmit", "job", "-o", "name"))
	status, _ := m.Finish(again)
	assert.Equal(t, events.Succeeded, status.Phase)
	assert.NotContains(t, m.run("get", again, "-o", "yaml"), "wakeline.io/imported")
	assert.Contains(t, m.run("diff", "job", again), "Failed")

	m.run("delete", "job")
	reader, names := m.Replica("job", argoUID(1)), []string{}
	state := workflow.New(events.Stream{Name: "job"})
	reader.OnRecord = func(record events.Record) {
		names = append(names, events.Name(record.Event))
		state.Apply(record)
	}
	require.NoError(t, reader.Sync(t.Context()))
	assert.Equal(t, []string{"WorkflowImported", "WorkflowDeleted"}, names)
	assert.Zero(t, state.NextWake(time.Now()))
	for _, name := range []string{"job", "plugged", "expired"} {
		m.run("replay", "--check", fileOf(t, m.run("export", name)))
	}
	assert.Contains(t, m.run("verify", "--database-url", m.database()), "with 0 faults")
	before := m.run("list", "-o", "json")
	assert.Equal(t, "104 streams rebuilt\n", m.run("rebuild", "--database-url", m.database()))
	assert.Equal(t, before, m.run("list", "-o", "json"))
}

func TestRunsComeFromFilesAndOnlyAnAdminImportsThem(t *testing.T) {
	m := startDev(t, "--access-file", fileOf(t, teams))
	ours := func(name string, number int) string {
		return strings.Replace(argoRun(name, number, ""), "namespace: default", "namespace: ours", 1)
	}
	offloaded := strings.Replace(ours("offloaded", 3), "nodes: {", "offloadNodeStatusVersion: v1, storedTemplates: {", 1)
	listed := strings.Replace(ours("listed", 5), "nodes: {", "storedTemplates: {", 1)
	hashed := strings.Replace(ours("hashed", 4), "-4000-", "-5000-", 1)
	saved := fileOf(t, "{kind: List, items: ["+strings.Join([]string{ours("twin", 1), ours("twin", 2), offloaded, listed, hashed}, ", ")+"]}")

	said, code := m.try("", "migrate", "import", saved, "--token", ourSubmitter)
	assert.Equal(t, 2, code)
	assert.Contains(t, said, `may not import workflows in namespace "ours"`)
	said, code = m.try("", "migrate", "import", saved, "--token", ourAdmin)
	assert.Equal(t, 2, code)
	for _, line := range []string{"2 created", "the nodes are in Argo's database", "status.nodes: are missing", "is not a UID that Kubernetes gives"} {
		assert.Contains(t, said, line)
	}
	assert.Equal(t, "twin\n", m.run("list", "-n", "ours", "-o", "name"))
	said, _ = m.try("", "migrate", "import", saved, "-n", "theirs")
	assert.Contains(t, said, "metadata.uid: is taken")
}

func TestArgosConfigMapLiesUnderTheFlags(t *testing.T) {
	config := fileOf(t, controllerConfig(`{config: "{parallelism: 1, workflowDefaults: {metadata: {labels: {from: argo}}}, workflowRestrictions: {templateReferencing: Strict}}"}`))
	m := startDev(t, "--argo-config", config, "--strict=false")
	assert.Equal(t, "argo", m.Apply(gate("first", "")).Metadata.Labels["from"])
	m.Until(workflows, "first", harness.Has[events.LockAcquired](1))
	m.Apply(gate("second", ""))
	m.Until(workflows, "second", harness.Has[events.LockAwaited](1))

	said, code := m.try("", "run", fileOf(t, gate("a", "")), "--argo-config", fileOf(t, controllerConfig("{initialDelay: 5s}")))
	assert.Equal(t, 1, code)
	assert.Contains(t, said, "--argo-config: initialDelay is not supported")
}
