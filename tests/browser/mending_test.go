//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// etl has a step that waits for ever beside its load, which prints its pod's name.
const etl = `{"kind": "WorkflowTemplate", "metadata": {"name": "etl"}, "spec": {"entrypoint": "main",
 "arguments": {"parameters": [{"name": "table", "value": "orders"}]}, "templates": [
  {"name": "main", "dag": {"tasks": [{"name": "hold", "template": "hold"}, {"name": "load", "template": "load"},
    {"name": "report", "template": "report", "depends": "load", "arguments": {"parameters": [{"name": "rows", "value": "{{tasks.load.outputs.parameters.rows}}"}]}}]}},
  {"name": "hold", "suspend": {}},
  {"name": "load", "container": {"image": "a", "command": ["sh", "-c", "echo in {{pod.name}}.; exit 1"]},
    "outputs": {"parameters": [{"name": "rows", "valueFrom": {"path": "/tmp/rows"}}]}},
  {"name": "report", "inputs": {"parameters": [{"name": "rows"}]}, "container": {"image": "a", "command": ["sh", "-c", "echo {{inputs.parameters.rows}} rows; %s"]}}]}}`

func TestAStepIsRetriedAndMarkedAsDoneWhileTheRestRunsAndTheRunTakesTodaysTemplate(t *testing.T) {
	server := startDev(t, withPeople(t, map[string]string{"viewer": "role: viewer, namespaces: [default]"})...)
	server.Apply(fmt.Sprintf(etl, "false"))
	server.Apply(`{kind: Workflow, metadata: {name: job}, spec: {workflowTemplateRef: {name: etl}}}`)
	b := openTab(t, server.Server)
	b.becomePhone()
	b.signIn("test", "/workflows/default/job")
	b.enter(".box.failed", "load")
	for retries := 1; retries <= 2; retries++ {
		b.confirm("#retry-step")
		b.sees("#panel .log", fmt.Sprintf("-t%d.", retries))
		b.sees("#panel .facts", "Failed")
	}
	b.enter("#mark-done", "")
	b.fill("dialog[open] [data-entry=rows]", "120")
	b.fill("dialog[open] [data-field=message]", "loaded by hand\r")
	b.sees("#panel .message", "marked as done by admin: loaded by hand")
	b.fitsThePhone()
	b.enter("#panel header a", "")
	b.sees(".box.failed", "report")
	b.enter("#summary .lines a", "Run 1")
	b.enter(".box.failed", "load")
	b.until(`/^[^.]*in job-load-\d+\.$/.test(document.querySelector("#panel .log").textContent)`)

	put(t, server, server.Route(events.KindWorkflow, "job", "resume"), "")
	server.Finish("job")
	put(t, server, server.Route(events.KindTemplate, "etl"), `{"template": `+fmt.Sprintf(etl, "true")+`}`)
	b.open("/workflows/default/job?tab=templates")
	b.sees("#templates ins", "rows; true")
	b.expected = []string{"status of 400"}
	b.enter("#retry-latest", "")
	put(t, server, server.Route(events.KindTemplate, "etl"), `{"template": `+fmt.Sprintf(etl, "exit 0")+`}`)
	b.enter("dialog[open] [type=submit]", "")
	b.sees("dialog[open] .refusal", "changed again")
	b.enter("dialog[open] button", "Cancel")
	b.until(`document.querySelector("#templates ins").textContent.includes("exit 0") && !document.querySelector("dialog[open]")`)
	b.open("/workflows/default/job?tab=templates")
	b.confirm("#retry-latest")
	b.sees("#phase", "Succeeded")
	b.enter(".title .facts a", "template etl, version 3")
	b.sees("#runs", "job")

	// The run is not the new template's, and still leads to its own.
	assert.NoError(t, server.Delete(t.Context(), events.KindTemplate, "etl"))
	server.Apply(fmt.Sprintf(etl, "false"))
	b.open("/workflow-templates/default/etl")
	b.seesNo("#runs")
	b.open("/workflows/default/job")
	b.enter(".title .facts a", "template etl")
	b.sees("h1 .tag", "deleted")

	server.Apply(`{kind: Workflow, metadata: {name: other}, spec: {workflowTemplateRef: {name: etl}}}`)
	b.becomes("viewer", "/workflows/default/other")
	b.enter(".box.failed", "load")
	b.sees("#panel .log", "in other-load")
	b.seesNo("main form")
}

func TestAnApprovalIsGivenByItsGroupFromTheInboxWithAReason(t *testing.T) {
	const works = "role: submitter, namespaces: [default, other]"
	server := startDev(t, withPeople(t, map[string]string{"ann": works + ", groups: [sre]", "bob": works + ", groups: [sre]", "eve": works})...)
	const gated = `{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, templates: [{name: main, steps: [[{name: gate, template: gate}]]},
		{name: gate, suspend: {}, metadata: {annotations: {
			wakeline.io/approval-groups: sre, wakeline.io/approval-not-submitter: "true", wakeline.io/approval-needs-reason: "true"}}}]}}`
	server.As("ann"+tokenSuffix, "default").Apply(fmt.Sprintf(gated, "anns"))
	server.As("bob"+tokenSuffix, "other").Apply(fmt.Sprintf(gated, "bobs"))
	server.As("test", "hidden").Apply(fmt.Sprintf(gated, "hidden"))
	for _, token := range []string{"ann" + tokenSuffix, "eve" + tokenSuffix, "test"} {
		response, answer := server.As(token, "default").Send(http.MethodPut, server.Route(events.KindWorkflow, "anns", "set"), "application/json",
			`{"nodeFieldSelector": "displayName=gate", "phase": "Succeeded", "message": "trust me"}`)
		assert.Equal(t, http.StatusForbidden, response.Status, answer)
	}

	b := openTab(t, server.Server)
	b.signIn("ann"+tokenSuffix, "/workflows")
	b.sees("#scope summary", "All of mine")
	b.lists("#results a.row", "bobs,anns")
	b.press("gv")
	b.lists("#own a.row", "bobs: gate")
	b.lists("#others a.row", "anns: gate")
	b.enter("#others a.row", "")
	b.sees(".notice", "You cannot give it: token:ann has submitted the workflow")
	b.seesNo(".notice button, #panel button")

	b.becomePhone()
	b.becomes("bob", "/approvals")
	b.fitsThePhone()
	b.press("j\r")
	b.enter("#panel button", "Approve")
	b.until(`!document.querySelector("dialog[open] form").checkValidity()`)
	b.fill("dialog[open] [data-field=message]", "the canary is fine\r")
	b.sees("#phase", "Succeeded")
	ends := harness.Of[events.NodeSucceeded](server.Until(events.KindWorkflow, "anns", harness.Finished))
	assert.Equal(t, "the canary is fine", ends[0].Message)

	b.open("/audit?actor=bob&type=NodeSucceeded")
	b.lists("#results .actor", "token:bob")
	b.sees("#results .actor", "token:bob")
	b.open("/audit?type=WorkflowSubmitted")
	b.lists("#results .object", "other/bobs,default/anns")
	b.open("/")
	b.lists("#attention a.row", "bobs")
	b.sees(".chart figcaption b", "2")
	b.open("/usage")
	b.seesNo("#problem")
}
