package local

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestAnEventSubmitsItsWorkflowAndItsTextStaysText(t *testing.T) {
	m := startDev(t)
	m.run("lint", examples+"webhook.yaml")
	m.run("binding", "create", examples+"webhook.yaml")
	assert.Contains(t, m.run("binding", "list"), "push")

	status, answer := m.request(http.MethodPost, "events/default/", `{"branch": "main"}`)
	assert.Equal(t, []any{http.StatusOK, "{}\n"}, []any{status, answer}, "nothing selects it")

	const title = `{{workflow.uid}} {{=1+1}} {{{ }}`
	const push = `{"branch": "main", "commit": "1a2b", "title": "` + title + `"}`
	status, answer = m.request(http.MethodPost, "events/default/push", push)
	require.Equal(t, http.StatusOK, status, answer)
	m.Kill()
	m.Restart()
	assert.JSONEq(t, `{"submitted": [{"binding": "push", "workflow": "build-1a2b"}]}`, answer)
	m.Finish("build-1a2b")
	assert.Contains(t, m.run("logs", "build-1a2b"), "building: "+title+"\n")
	assert.Equal(t, "build-1a2b\n", m.run("list", "-l", spec.LabelBinding+"=push", "-o", "name"))
	assert.Contains(t, m.run("resubmit", "build-1a2b", "--log"), "building: "+title+"\n")

	status, _ = m.request(http.MethodPost, "events/default/push", push)
	assert.Equal(t, http.StatusConflict, status, "the name makes a second delivery harmless")
	status, _ = m.request(http.MethodPost, "events/default/push", "payload=form")
	assert.Equal(t, http.StatusBadRequest, status)

	m.run("binding", "update", examples+"webhook.yaml")
	m.run("binding", "delete", "push")
	history := m.Until(events.KindBinding, "push", harness.Has[events.TemplateDeleted](1))
	assert.Equal(t, []string{"TemplateCreated", "TemplateUpdated", "TemplateDeleted"}, history.Names())
}

func TestOneBindingsFailureHoldsNoOtherUpAndIsTold(t *testing.T) {
	m := startDev(t)
	m.run("binding", "create", examples+"webhook.yaml")
	m.Apply("{kind: WorkflowEventBinding, metadata: {name: a-broken}, spec: {event: {selector: payload.no.such == 1}}}")
	m.Apply("{kind: WorkflowEventBinding, metadata: {name: b-orphan}, spec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: gone}}}}")
	status, answer := m.request(http.MethodPost, "events/default/push", `{"branch": "main", "commit": "c", "title": "t"}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Regexp(t, `a-broken\\" failed: spec.event.selector: .*b-orphan\\" failed: .*gone\\" not found.*push\\" submitted build-c`, answer)
	finished, _ := m.Finish("build-c")
	assert.Equal(t, events.Succeeded, finished.Phase)
}
