package local

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func followingBinding(name, selector, submit string) string {
	return fmt.Sprintf(`{kind: WorkflowEventBinding, metadata: {name: %s, annotations: {wakeline.io/event: run-ended}},
  spec: {event: {selector: '%s'}, submit: {%s}}}`, name, selector, submit)
}

func TestARunsEndStartsTheNextOnce(t *testing.T) {
	m := startDev(t)
	m.Apply(`{kind: WorkflowTemplate, metadata: {name: load}, spec: {entrypoint: a, arguments: {parameters: [{name: rows, value: none}]},
  templates: [{name: a, container: {image: busybox, command: [echo, "loading {{workflow.parameters.rows}}"]}}]}}`)
	const load = `workflowTemplateRef: {name: load}, metadata: {name: 'payload.name + "-next"', labels: {stage: '"extract"'}},
  arguments: {parameters: [{name: rows, valueFrom: {event: payload.outputs.parameters.rows}}]}`
	m.Apply(followingBinding("next", `payload.labels.stage == "extract"`, load))
	m.Apply(followingBinding("orphan", `payload.name == "extract"`, "workflowTemplateRef: {name: gone}"))
	m.Apply(`{kind: WorkflowEventBinding, metadata: {name: posted}, spec: {event: {selector: discriminator != "run-ended" || payload.uid != nil},
  submit: {workflowTemplateRef: {name: load}}}}`)

	status, answer := m.request(http.MethodPost, "events/default/run-ended", `{"name": "forged", "labels": {"stage": "extract"}}`)
	assert.Equal(t, []any{http.StatusOK, "{}\n"}, []any{status, answer}, "no posted event passes for a run's end")

	m.Apply(`{kind: Workflow, metadata: {name: extract, labels: {stage: extract}}, spec: {entrypoint: a, ttlStrategy: {secondsAfterCompletion: 0},
  templates: [{name: a, container: {image: busybox, command: [sh, -c, "printf '{%s=1+1}}' { > /tmp/rows"]},
    outputs: {parameters: [{name: rows, valueFrom: {path: /tmp/rows}}]}}]}}`)
	m.Until(events.KindWorkflow, "extract", harness.Finished)
	m.Kill()
	m.Restart()

	// Its own run matches it too, and is the last end that there can be.
	cut := harness.Of[events.BindingFailed](m.Until(events.KindBinding, "next", harness.Has[events.BindingFailed](1)))[0]
	assert.Equal(t, []any{"extract-next", events.CauseCycle}, []any{cut.Run.Name, cut.Cause})
	m.Until(events.KindBinding, "orphan", harness.Has[events.BindingFailed](1))
	assert.Equal(t, "extract-next\n", m.run("list", "-l", spec.LabelBinding, "-o", "name"))
	assert.Contains(t, m.run("logs", "extract-next"), "loading {{=1+1}}\n")

	assert.Regexp(t, `It is followed by:
- Workflow extract-next \(Succeeded\): started by binding next
  ! WorkflowEventBinding next: started nothing: it would be a cycle of bindings: next -> next
! WorkflowEventBinding orphan: started nothing: .*"gone" not found`, m.run("explain", "extract"))
	assert.Contains(t, m.run("explain", "extract-next"), "It comes after:\n- Workflow extract (Succeeded): its end was taken by binding next\n")
}

func TestACronWaitsForAnothersRunOfItsPeriod(t *testing.T) {
	m := startDev(t)
	applyCron := func(name, waitFor, template string) {
		m.Apply(fmt.Sprintf(`{kind: CronWorkflow, metadata: {name: %s, annotations: {wakeline.io/wait-for: '%s'}},
  spec: {schedules: ['0 0 1 1 *'], suspend: true, workflowSpec: {entrypoint: a, templates: [{name: a, %s}]}}}`, name, waitFor, template))
	}
	period := time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
	backfill := func(name string) {
		m.run("cron", "backfill", name, "--start", period.Format(time.RFC3339), "--end", period.Format(time.RFC3339))
	}
	extract, report := fmt.Sprint("extract-", period.Unix()), fmt.Sprint("report-", period.Unix())
	blockedBy := func(reason string) {
		m.Until(events.KindCron, "report", func(history harness.History) bool {
			blocks := harness.Of[events.CronTickBlocked](history)
			return len(blocks) > 0 && strings.Contains(blocks[len(blocks)-1].Reason, reason)
		})
	}

	applyCron("report", "extract", "suspend: {duration: '0'}")
	backfill("report")
	blockedBy("there is no cron extract")
	applyCron("extract", "", "suspend: {}")
	blockedBy("has no run; backfill it")
	backfill("extract")
	m.Until(events.KindCron, "extract", harness.Has[events.CronTickFired](1))
	blockedBy("run " + extract + " has not finished")
	assert.Equal(t, extract+"\n", m.run("list", "-o", "name"), "the tick has no workflow yet")
	assert.Contains(t, m.run("explain", "report"), "waits for other crons' runs of its period: run "+extract+" has not finished")
	assert.Contains(t, m.run("explain", extract), "It is followed by:\n- CronWorkflow report: its tick of 2020-01-01T00:00:00Z is waiting\n")

	m.Kill()
	m.Restart()
	m.Until(events.KindWorkflow, extract, harness.Has[events.NodeStarted](1))
	m.run("resume", extract)
	history := m.Until(events.KindCron, "report", harness.Has[events.CronRunFinished](1))
	require.Len(t, harness.Of[events.CronTickFired](history), 1)
	assert.Contains(t, m.run("explain", report), "It comes after:\n- Workflow "+extract+" (Succeeded): waited for as a run of cron extract\n")
	assert.Contains(t, m.run("explain", extract), "It is followed by:\n- Workflow "+report+" (Succeeded)")
	assert.Contains(t, m.run("explain", "extract"), "It is followed by:\n- CronWorkflow report\n")

	applyCron("hen", "egg", "suspend: {}")
	applyCron("egg", "hen", "suspend: {}")
	backfill("hen")
	skipped := harness.Of[events.CronTickSkipped](m.Until(events.KindCron, "hen", harness.Has[events.CronTickSkipped](1)))[0]
	assert.Equal(t, "it would wait in a cycle of crons: hen -> egg -> hen", skipped.Reason)
	assert.Contains(t, m.run("explain", "hen"), "- CronWorkflow egg\n  ! CronWorkflow hen: this closes a cycle")
}
