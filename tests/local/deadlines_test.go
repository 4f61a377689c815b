package local

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const asksForApproval = "entrypoint: sign-off, templates: [{name: sign-off, suspend: {}}]"

func TestWhatIsLateFailedOrWaitingNeedsAttentionInEveryNamespaceOfAUser(t *testing.T) {
	const onCall = "token-of-whoever-is-on-call"
	m := startDev(t, "--access-file", writeFile(t, "access.yaml",
		"tokens: [{name: on-call, token: "+onCall+", role: viewer, namespaces: [default, ours]}]"))
	ours, theirs := m.As(m.Token, "ours"), m.As(m.Token, "theirs")
	const locked = "spec: {synchronization: {mutexes: [{name: m}]}, " + asksForApproval + "}}"
	theirs.Apply("{kind: Workflow, metadata: {name: hidden}, " + locked)
	m.Apply("{kind: Workflow, metadata: {name: holder}, " + locked)
	m.Until(workflows, "holder", harness.Has[events.NodeStarted](1))
	m.Apply("{kind: WorkflowTemplate, metadata: {name: hurried, annotations: {wakeline.io/finish-within: 1s}}, " + locked)
	m.run("submit", "--from", "template/hurried", "--name", "queued")
	ours.Apply(`{kind: CronWorkflow, metadata: {name: forgotten, annotations: {wakeline.io/finish-within: 1s}},
		spec: {schedules: ["@every 1s"], suspend: true, workflowSpec: {` + asksForApproval + "}}}")
	ours.Apply(`{kind: CronWorkflow, metadata: {name: broken}, spec: {schedules: ["@every 1s"],
		stopStrategy: {expression: "cronworkflow.failed > 0"}, workflowSpec: {activeDeadlineSeconds: 1, ` + asksForApproval + "}}}")

	history := m.Until(workflows, "queued", harness.Has[events.WorkflowLate](1))
	assert.WithinDuration(t, history[0].Time.Add(time.Second), harness.Of[events.WorkflowLate](history)[0].Due.At, 0)
	ours.Until(events.KindCron, "forgotten", harness.Has[events.CronTickLate](1))
	ours.Until(events.KindCron, "broken", harness.Has[events.CronStopped](1))
	theirs.Until(workflows, "hidden", harness.Has[events.NodeStarted](1))

	_, page := m.As(onCall, "").Send(http.MethodGet, "/", "", "")
	for name, title := range map[string]string{
		"queued": "Late", "holder": "Waiting for approval", "forgotten": "A tick is late", "broken": "Its last run failed",
	} {
		assert.Regexp(t, ">"+name+"</a>.*\n.*<b>"+title, page)
	}
	assert.NotContains(t, page, ">hidden<")
	assert.Equal(t, "queued\n", m.run("list", "-l", "wakeline.io/late=unfinished", "-o", "name"))
	assert.Regexp(t, "Late since: .* by finish-within: 1s", m.run("explain", "queued"))
}

func TestARunHasAnEstimateFromTheEarlierOnesAndItsTicksDueTime(t *testing.T) {
	m := startDev(t)
	m.Apply("{kind: WorkflowTemplate, metadata: {name: ask}, spec: {" + asksForApproval + "}}")
	m.run("submit", "--from", "template/ask", "--name", "first")
	m.Until(workflows, "first", harness.Has[events.NodeStarted](1))
	m.run("resume", "first")
	first, _ := m.Finish("first")
	assert.Zero(t, first.EstimatedDuration)

	m.run("submit", "--from", "template/ask", "--name", "second")
	m.Until(workflows, "second", harness.Has[events.NodeStarted](1))
	second := m.Status("second")
	assert.Equal(t, max(time.Second, first.FinishedAt.Sub(first.StartedAt.Time)), second.Estimate())
	assert.WithinDuration(t, second.StartedAt.Add(second.Estimate()), second.ExpectedFinishAt, time.Second)
	assert.Contains(t, m.run("get", "second"), "Expected end:")

	m.Apply(`{kind: CronWorkflow, metadata: {name: often, annotations: {wakeline.io/finish-within: 1h}},
		spec: {schedules: ["@every 1s"], workflowSpec: {workflowTemplateRef: {name: ask}}}}`)
	fired := harness.Of[events.CronTickFired](m.Until(events.KindCron, "often", harness.Has[events.CronTickFired](1)))[0]
	assert.WithinDuration(t, fired.ScheduledTime.Add(time.Hour), m.Status(fired.Run.Name).Due.At, 0)
}
