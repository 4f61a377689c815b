//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// argoProgram is in the folder that ARGO_BINARIES names.
func argoProgram(t *testing.T, name string) string {
	folder := os.Getenv("ARGO_BINARIES")
	if folder == "" {
		t.Skip("ARGO_BINARIES is not set")
	}
	return filepath.Join(folder, name)
}

// argoCLI is the one among those programs, or else the one that ARGO_CLI names.
func argoCLI(t *testing.T) string {
	if program := os.Getenv("ARGO_CLI"); program != "" && os.Getenv("ARGO_BINARIES") == "" {
		return program
	}
	return argoProgram(t, "argo")
}

// argo runs Argo's CLI with nothing but the kubeconfig.
func (b bridged) argo(manifest, line string) string {
	b.T.Helper()
	if manifest != "" {
		manifest = versioned(manifest)
	}
	return b.says(manifest, argoCLI(b.T), line+" --instanceid="+b.instance)
}

func TestArgosCLIWorksWithOnlyAKubeconfig(t *testing.T) {
	argoCLI(t)
	b := setUpBridge(t)
	b.Apply(asKind(templates, onePod("stored", "arguments: {parameters: [{name: code}]},", shell("exit {{workflow.parameters.code}}"))))
	b.awaitMirrored(templates, "stored")
	assert.Contains(t, b.argo("", "submit --from wftmpl/stored --name job -p code=0 --wait"), "job Succeeded at")
	assert.Regexp(t, `job +Succeeded`, b.argo("", "list --completed"))

	const gates = `{kind: Workflow, metadata: {name: gates}, spec: {entrypoint: main, templates: [{name: gate, suspend: {}}, {name: main, steps: [
		[{name: a, template: gate}, {name: b, template: gate}], [{name: c, template: gate, withItems: [{z: 1.5, a: x}]}]]}]}}`
	b.Apply(strings.ReplaceAll(gates, "\t", " "))
	waitsAt := func(names ...string) {
		b.await(workflows, "gates", fmt.Sprint("waits at ", names), func(m mirror) bool {
			return slices.Equal(m.waitingAt(), names)
		})
	}
	waitsAt("a", "b")
	assert.Regexp(t, `gates +Running`, b.argo("", "list --running"))
	assert.Regexp(t, `(?s)Running.*STEP.* gates +main.* a +gate.* b +gate`, b.argo("", "get gates"))
	b.argo("", "resume gates --node-field-selector displayName=a")
	waitsAt("b")
	b.argo("", "suspend gates")
	b.Until(workflows, "gates", harness.Has[events.WorkflowSuspended](1))
	b.argo("", "resume gates")
	waitsAt("c(0:a:x,z:1.5)")
	b.argo("", "resume gates")
	assert.Contains(t, b.argo("", "wait gates"), "gates Succeeded at")
	assert.Len(t, b.objects(workflows)["gates"].Status.Conditions, 1, "being written back by the CLI is no edit")

	for verb, strategy := range map[string]string{"stop": "Stop", "terminate": "Terminate"} {
		b.argo(onePod(verb, "podMetadata: {annotations: {testcluster/run-for: 600s}},", shell("sleep 600")), "submit -")
		b.awaitPhase(verb, events.Running)
		b.argo("", "suspend "+verb)
		b.argo("", verb+" "+verb)
		ended := b.awaitPhase(verb, events.Failed)
		assert.Contains(t, ended.Status.Message, strategy)
		assert.Empty(t, ended.condition("SpecNotApplied"))
	}
	b.argo("", "delete --all")
	b.Until(workflows, "job", harness.Has[events.WorkflowDeleted](1))
}

func TestArgosCLIRetriesWithOnlyAKubeconfig(t *testing.T) {
	argoCLI(t)
	b := setUpBridge(t)
	b.argo(strings.ReplaceAll(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, onExit: pause,
		arguments: {parameters: [{name: day, value: mon}]}, templates: [
		{name: pause, suspend: {duration: '0'}},
		{name: ask, inputs: {parameters: [{name: day}]}, suspend: {}, outputs: {parameters: [{name: answer, globalName: answer, valueFrom: {supplied: {}}}]}},
		{name: main, dag: {tasks: [{name: first, template: pause}, {name: aside, template: pause},
			{name: ask, depends: first, template: ask, arguments: {parameters: [{name: day, value: '{{workflow.parameters.day}}'}]}}]}}]}}`, "\t", " "), "submit -")
	asks := func(retries int) events.WorkflowRetried {
		b.awaitMirrored(workflows, "job")
		history := b.Until(workflows, "job", harness.Has[events.WorkflowRetried](retries))
		b.await(workflows, "job", "asks", func(m mirror) bool { return slices.Equal(m.waitingAt(), []string{"ask"}) })
		return append([]events.WorkflowRetried{{}}, harness.Of[events.WorkflowRetried](history)...)[retries]
	}
	asks(0)
	b.argo("", "stop job --node-field-selector displayName=ask")
	b.awaitPhase("job", events.Failed)

	b.argo("", "retry job -p day=tue")
	retried := asks(1)
	assert.Equal(t, []events.Parameter{{Name: "day", Value: "tue"}}, retried.Parameters)
	assert.ElementsMatch(t, []string{"job.ask", "job.onExit"}, retried.Removed)
	b.argo("", "node set job --node-field-selector displayName=ask --output-parameter answer=yes")
	b.argo("", "resume job")
	done := b.awaitPhase("job", events.Succeeded)
	assert.Equal(t, []events.Parameter{{Name: "answer", Value: "yes"}}, done.Status.Outputs.Parameters)
	assert.Len(t, done.Status.Conditions, 1)

	b.argo("", "retry job --restart-successful --node-field-selector displayName=first")
	assert.ElementsMatch(t, []string{"job.first", "job.ask", "job.onExit"}, asks(2).Removed)
}

func TestArgosCLIResubmitsMemoized(t *testing.T) {
	argoCLI(t)
	b := setUpBridge(t)
	b.argo(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, templates: [{name: gate, suspend: {}}, {name: work, `+shell("true")+
		`}, {name: main, steps: [[{name: work, template: work}], [{name: gate, template: gate}]]}]}}`, "submit -")
	atGate := func(m mirror) bool { return len(m.waitingAt()) == 1 }
	b.await(workflows, "job", "waits", atGate)
	b.argo("", "terminate job")
	b.awaitPhase("job", events.Failed)
	again := regexp.MustCompile(`(?m)^job-\w+$`).FindString(b.argo("", "resubmit job --memoized -o name"))
	b.await(workflows, again, "waits", atGate)
	assert.Empty(t, b.pods(again))
}

func TestArgosCLIReadsAndWritesCompressedNodes(t *testing.T) {
	argoCLI(t)
	b := setUpBridge(t)
	b.Apply(fmt.Sprintf(strings.ReplaceAll(`{kind: Workflow, metadata: {name: wide}, spec: {entrypoint: main, templates: [
		{name: gate, suspend: {}}, {name: pause, inputs: {parameters: [{name: text, value: %s}]}, suspend: {duration: '0'}},
		{name: main, steps: [[{name: each, template: pause, withSequence: {count: 60}}], [{name: gate, template: gate}]]}]}}`, "\t", " "),
		strings.Repeat("a", 20<<10)))
	harness.Eventually(t, "the tree has its last node", func() bool {
		said, _ := run("", argoCLI(t), "get", "wide", "--namespace", b.Namespace, "--instanceid="+b.instance) // It may not be there yet.
		return strings.Contains(said, "gate")
	})
	assert.Empty(t, b.objects(workflows)["wide"].Status.Nodes)
	b.argo("", "resume wide")
	b.awaitPhase("wide", events.Succeeded)
	assert.Contains(t, b.argo("", "get wide"), "each(59:59)")
}

func TestArgosCLIManagesCronsAndTemplates(t *testing.T) {
	argoCLI(t)
	b := setUpBridge(t)
	b.argo(cronOf("tick", "0 0 1 1 *"), "cron create -")
	b.awaitMirrored(crons, "tick")
	b.argo("", "cron suspend tick")
	b.Until(crons, "tick", harness.Has[events.CronSuspended](1))
	b.argo("", "cron resume tick")
	assert.Equal(t, []string{"CronCreated", "CronSuspended", "CronResumed"}, b.Until(crons, "tick", harness.Has[events.CronResumed](1)).Names())
	assert.Contains(t, b.argo("", "cron list"), "0 0 1 1 *")
	b.argo("", "cron delete tick")
	b.Until(crons, "tick", harness.Has[events.CronDeleted](1))

	b.argo(asKind(templates, brief("stored", "")), "template create -")
	b.awaitMirrored(templates, "stored")
	b.argo(asKind(templates, brief("stored", "priority: 1,")), "template update -")
	b.Until(templates, "stored", harness.Has[events.TemplateUpdated](1))
	b.argo("", "submit --from wftmpl/stored --name first --wait")
	assert.Contains(t, b.argo("", "resubmit first --wait"), "Succeeded at")
}

func TestWorkflowsWithATTLOfZeroVanishAcrossRestarts(t *testing.T) {
	argoProgram(t, "argo")
	b := setUpBridge(t)
	const rounds, ttl = 12, "ttlStrategy: {secondsAfterCompletion: 0},"
	for round := range rounds {
		b.argo(onePod(fmt.Sprint("job-", round), ttl, shell("true")), "submit -")
		if round%3 == 1 {
			b.Kill()
			b.argo(brief(fmt.Sprint("meanwhile-", round), ttl), "submit -")
			b.Restart()
		}
		harness.Eventually(t, "kubectl counts none", func() bool { return b.says("", "kubectl", "get workflows -o name") == "" })
		assert.Len(t, harness.Of[events.PodCreated](b.Until(workflows, fmt.Sprint("job-", round), harness.Has[events.TTLExpired](1))), 1)
	}
	assert.Len(t, b.archived(), rounds+rounds/3)
}

func (b bridged) archived() []client.Object {
	list, err := client.Call[struct{ Items []client.Object }](b.T.Context(), b.Client, "GET", "/api/v1/archived-workflows", nil, nil)
	require.NoError(b.T, err)
	return list.Items
}

func TestReplicasTakeEachObjectInOnceWhileOneIsKilled(t *testing.T) {
	b := setUpBridge(t)
	other := b.replica(b.Namespace)
	const rounds, each = 4, 25
	for round := range rounds {
		var batch []string
		for i := range each {
			batch = append(batch, brief(fmt.Sprint("job-", round, "-", i), "ttlStrategy: {secondsAfterCompletion: 0},"))
			b.Apply(brief(fmt.Sprint("rest-", round, "-", i), "ttlStrategy: {secondsAfterCompletion: 1},"))
		}
		var creating sync.WaitGroup
		creating.Go(func() { b.apply(batch...) })
		b.Until(workflows, fmt.Sprint("rest-", round, "-0"), harness.Has[events.TTLExpired](1))
		other.Kill()
		if round < rounds-1 {
			other.Restart()
		}
		creating.Wait()
	}
	harness.Eventually(t, "all have run and gone", func() bool { return len(b.archived()) >= 2*rounds*each && len(b.objects(workflows)) == 0 })
	names := map[string]bool{}
	for _, run := range b.archived() {
		names[run.Metadata.Name] = true
	}
	assert.Len(t, names, 2*rounds*each)
	assert.Len(t, b.archived(), 2*rounds*each)
}
