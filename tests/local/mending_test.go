package local

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// The people of these tests. Each one's token is the name with ownToken.
const (
	ownToken = "-token-0123456789abcdef-0123456789"
	people   = `tokens:
- {name: ann, token: ann` + ownToken + `, role: submitter, namespaces: [default], groups: [sre]}
- {name: bob, token: bob` + ownToken + `, role: submitter, namespaces: [default], groups: [dev]}
- {name: eve, token: eve` + ownToken + `, role: submitter, namespaces: [default], groups: [sre]}`
)

func as(name string, arguments ...string) []string {
	return append(arguments, "--token", name+ownToken)
}

func TestOnlyAnApproverEndsAnApprovalAndTheHistorySaysWhoAndWhy(t *testing.T) {
	m := startDev(t, "--access-file", writeFile(t, "access.yaml", people))
	const gated = `{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: gate, templates: [{name: gate, suspend: {}, metadata: {annotations:
		{wakeline.io/approval-groups: sre, wakeline.io/approval-not-submitter: "true", wakeline.io/approval-needs-reason: "true"}}}]}}`
	for _, name := range []string{"wanted", "unwanted"} {
		m.run(as("ann", "submit", writeFile(t, "gated.yaml", fmt.Sprintf(gated, name)))...)
		m.Until(events.KindWorkflow, name, harness.Has[events.NodeStarted](1))
	}
	m.refuses("has submitted the workflow", as("ann", "approve", "wanted", "-m", "mine")...)
	m.refuses("is not in the group sre", as("bob", "approve", "wanted", "-m", "looks fine")...)
	m.refuses("is not in the group sre", as("bob", "reject", "wanted", "-m", "looks bad")...)
	m.refuses("reason", as("eve", "approve", "wanted")...)
	m.refuses("wakeline approve", as("eve", "resume", "wanted")...)

	m.run(as("eve", "approve", "wanted", "-m", "ticket 12")...)
	m.run(as("eve", "reject", "unwanted", "-m", "frozen")...)
	wanted, _ := m.Finish("wanted")
	unwanted, _ := m.Finish("unwanted")
	assert.Equal(t, []events.Phase{events.Succeeded, events.Failed}, []events.Phase{wanted.Phase, unwanted.Phase})
	assert.Regexp(t, `token:eve.*ticket 12`, m.run("history", "wanted"))
	m.refuses("no step of wanted waits", as("eve", "approve", "wanted")...)
}

const etl = `{kind: WorkflowTemplate, metadata: {name: etl}, spec: {entrypoint: main, templates: [
	{name: main, dag: {tasks: [{name: load, template: load}, {name: hold, template: hold},
		{name: report, template: report, depends: load, arguments: {parameters: [{name: rows, value: "{{tasks.load.outputs.result}}"}]}}]}},
	{name: hold, suspend: {}},
	{name: load, container: {image: a, command: [sh, -c, "exit 1"]}},
	{name: report, inputs: {parameters: [{name: rows}]}, container: {image: a, command: [echo, "rows={{inputs.parameters.rows}}"]}}]}}`

func TestAStepIsRetriedAndMarkedAsDoneWhileTheRestRuns(t *testing.T) {
	m := startDev(t, "--strict", "--access-file", writeFile(t, "access.yaml", people))
	m.Apply(etl)
	m.run(as("bob", "submit", "--from", "template/etl", "--name", "job")...)
	m.Until(events.KindWorkflow, "job", harness.Has[events.NodeFailed](1))
	const load = "--node-field-selector=displayName=load"

	m.run(as("bob", "node", "retry", "job", load)...)
	m.Until(events.KindWorkflow, "job", harness.Has[events.NodeFailed](2))
	m.refuses("message: is required", "node", "done", "job", load, "-p", "result=7")
	m.refuses("strict mode", as("bob", "node", "done", "job", load, "-p", "result=7", "-m", "by hand")...)
	m.run("node", "done", "job", load, "-p", "result=7", "-m", "by hand")
	m.run("resume", "job")

	status, history := m.Finish("job")
	assert.Equal(t, events.Succeeded, status.Phase)
	assert.Len(t, harness.Of[events.NodeMarkedDone](history), 1)
	assert.Contains(t, m.run("logs", "job"), "rows=7")
}

func TestARetryTakesTodaysTemplatesOnlyIfItIsAskedTo(t *testing.T) {
	m := startDev(t)
	m.Apply(etl)
	m.run("submit", "--from", "template/etl", "--name", "job")
	m.Until(events.KindWorkflow, "job", harness.Has[events.NodeFailed](1))
	m.run("resume", "job")
	m.Finish("job")
	m.run("template", "update", writeFile(t, "etl.yaml", strings.Replace(etl, "exit 1", "echo 12", 1)))
	assert.Regexp(t, `- +- exit 1\n *\+ +- echo 12\n`, m.run("template-changes", "job"))

	output, code := m.try("", "retry", "job", "--wait")
	assert.Equal(t, 1, code, output)
	output = m.run("retry", "job", "--latest-templates", "--log")
	assert.Contains(t, output, "- echo 12")
	assert.Contains(t, output, "rows=12")
	assert.Contains(t, m.run("template-changes", "job"), "No template of job has changed")
}
