//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestARunGetsWhatItsFormShowed(t *testing.T) {
	server := startDev(t)
	const template = `{"kind": "WorkflowTemplate", "metadata": {"name": "job"}, "spec": {"entrypoint": "main", "arguments": {"parameters": [%s]},
		"templates": [{"name": "main", "suspend": {}}]}}`
	server.Apply(fmt.Sprintf(template, `{"name": "query"}, {"name": "note"}, {"name": "region", "value": "eu"}`))
	b := openTab(t, server.Server)
	b.signIn("test", "/workflow-templates/default/job")
	b.until(`(document.querySelector("[data-pair=query]").focus(), document.execCommand("insertText", false, "one\ntwo\nthree"))`)

	edited := fmt.Sprintf(template, `{"name": "added", "value": "new"}, {"name": "note"}, {"name": "query"}, {"name": "region", "value": "us"}`)
	response, answer := server.Send(http.MethodPut, server.Route(events.KindTemplate, "job"), "application/json", `{"template": `+edited+`}`)
	require.Equal(t, http.StatusOK, response.Status, answer)
	b.until(`document.querySelector("[data-pair=region]").value === "us"`)
	b.click("#submit-form [type=submit]", "")
	b.sees("#phase", "Running")

	name := evaluate[string](b, `document.querySelector("h1 span").textContent`)
	started := harness.Of[events.WorkflowStarted](server.Until(events.KindWorkflow, name, harness.Has[events.WorkflowStarted](1)))
	values := map[string]string{}
	for _, parameter := range started[0].Parameters {
		values[parameter.Name] = parameter.Value
	}
	assert.Equal(t, map[string]string{"added": "new", "note": "", "query": "one\ntwo\nthree", "region": "us"}, values)
}

func TestADialogOutlastsOtherApprovalsForgetsWhatWasCancelledAndShowsARefusal(t *testing.T) {
	server := startDev(t)
	server.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, templates: [
		{name: main, steps: [[{name: first, template: gate}, {name: second, template: gate}]]}, {name: gate, suspend: {}}]}}`)
	b := openTab(t, server.Server)
	b.signIn("test", "/workflows?phase=Approval")
	b.click("#results a.row", "job")

	b.click("#notices .notice:nth-child(2) button", "Approve")
	b.fill("dialog[open] [data-field=message]", "half a thought")
	response, answer := server.Send(http.MethodPut, server.Route(events.KindWorkflow, "job", "resume"), "application/json", `{"nodeFieldSelector": "displayName=first"}`)
	require.Equal(t, http.StatusOK, response.Status, answer)
	b.until(`document.querySelectorAll("#notices .notice").length === 1`)
	b.until(`document.querySelector("dialog:modal [data-field=message]").value === "half a thought"`)
	b.click("dialog[open] button", "Cancel")
	b.click("#notices button", "Approve")
	b.until(`document.querySelector("dialog:modal [data-field=message]").value === ""`)
	b.click("dialog[open] button", "Cancel")

	b.click("button", "Suspend")
	b.sees("#resume", "Resume")
	b.click("#resume", "")
	b.reach("dialog[open] [type=submit]", "", 0.5, `window.wasSent = element.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 2}))`)
	assert.False(t, evaluate[bool](b, "window.wasSent"), "the second click of a double click")
	b.click("dialog[open] button", "Cancel")

	b.expected = []string{"status of 404"}
	b.click("#stop", "")
	b.until(`document.querySelector("dialog[open] form").action = "/api/v1/nowhere"`)
	b.click("dialog[open] [type=submit]", "")
	b.sees("dialog[open] .refusal", "no such route")
}

func TestArgosOtherAddressesLeadToPagesAndADeletedRunSaysSo(t *testing.T) {
	server := startDev(t)
	uid := string(server.Apply(`{kind: Workflow, metadata: {name: job}, spec: ` + waitsForEver + `}`).Metadata.UID)
	require.NoError(t, server.Delete(t.Context(), events.KindWorkflow, "job"))
	server.Finish("job")
	b := openTab(t, server.Server)
	b.signIn("test", "/workflows")
	b.sees("#results .tag", "deleted")
	for from, to := range map[string]string{
		"/workflows/default": "/workflows?namespace=default", "/workflows/?phase=Failed": "/workflows?phase=Failed",
		"/cron-workflows/default/": "/cron-workflows?namespace=default", "/cluster-workflow-templates": "/workflow-templates?kind=cluster",
		"/archived-workflows/default/" + uid: "/workflows/default/job?uid=" + uid,
	} {
		b.open(from)
		assert.Equal(t, b.site+to, evaluate[string](b, "location.href"), from)
	}
	b.open("/workflows/default/job")
	b.sees("h1 .tag", "deleted")

	b.expected = []string{"status of 404"}
	b.do(chromedp.Navigate(b.site + "//elsewhere.example/"))
	b.sees("#problem", "There is no page at this address")
}
