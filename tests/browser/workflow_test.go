//go:build browser

package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// release waits for an approval, and then fails unless its parameter is right.
const release = `
kind: WorkflowTemplate
metadata: {name: release}
spec:
  entrypoint: main
  arguments:
    parameters: [{name: service}, {name: mode, value: wrong, enum: [wrong, right]}]
  templates:
    - name: main
      steps:
        - - {name: build, template: build}
        - - {name: gate, template: gate}
        - - {name: deploy, template: deploy, arguments: {parameters: [{name: to, value: "{{steps.gate.outputs.parameters.to}}"}]}}
    - name: build
      container: {image: a, command: [sh, -c, 'echo "building $0" | tee /tmp/out', "{{workflow.parameters.service}}"]}
      outputs: {artifacts: [{name: note, path: /tmp/out, archive: {none: {}}}]}
    - {name: gate, suspend: {}, outputs: {parameters: [{name: to, valueFrom: {supplied: {}}}]}}
    - name: deploy
      inputs: {parameters: [{name: to}]}
      container: {image: a, command: [sh, -c, 'echo "$1 in $0"; test $1 = right', "{{inputs.parameters.to}}", "{{workflow.parameters.mode}}"]}
`

// submitAndApprove starts on the template's page, and gives the name of a workflow that has failed.
func submitAndApprove(b *tab) string {
	b.fill("[data-pair=service]", "checkout\r")
	b.sees("#phase", "Running")
	b.sees(".box.ahead", "deploy")
	b.sees(".waits", "gate waits for a user")
	b.click(".box.succeeded", "build")
	b.sees("#panel .log", "building checkout")
	b.until(`fetch(document.querySelector("#artifacts a[target]").href).then((r) => r.text()).then((text) => window.note = text) && window.note === "building checkout\n"`)
	b.click(".notice button", "Approve")
	b.fill("dialog[open] [data-entry=to]", "staging\r")
	b.sees("#phase", "Failed")
	return evaluate[string](b, `document.querySelector("h1 span").textContent`)
}

func TestSubmitWatchApproveReadLogsScrubRetryAndCompare(t *testing.T) {
	server := startDev(t)
	server.Apply(release)
	b := openTab(t, server.Server)
	b.signIn("test", "/workflow-templates")
	b.click("a.row", "release")
	name := submitAndApprove(b)
	b.click(".notice a", "deploy")
	b.sees("#panel .log", "wrong in staging")
	b.sees("#inputs", "staging")

	b.do(chromedp.MouseClickXY(b.place("#slider", "", 0.001)))
	b.sees("#replay", "WorkflowSubmitted")
	b.sees(".box.ahead", "build")
	b.press(kb.ArrowRight + "]")
	b.until(`new URLSearchParams(location.search).get("at") === "3" && document.querySelector("#replay p").textContent.startsWith("3 of")`)
	b.do(chromedp.Reload())
	b.sees(".past", "3 of")
	b.press("p")
	b.sees(".box.failed", "deploy")
	b.seesNo(".past")
	b.seesNo("#play[aria-pressed=true]")

	b.click("#retry", "")
	b.fill("dialog[open] [data-pair=mode]", "r")
	b.click("dialog[open] [type=submit]", "")
	b.sees("#phase", "Succeeded")
	b.sees("#panel .log", "right in staging")
	b.press(kb.Escape)
	b.seesNo("#panel .log")
	b.until(`document.activeElement.dataset.step === "deploy"`)
	b.sees(".facts", "since it was retried")
	b.click("#summary .lines a", "Run 1")
	b.click(".box.failed", "deploy")
	b.sees("#panel .log", "wrong in staging")
	b.click("#replay a", "Back to now")
	b.sees(".box.succeeded", "deploy")
	b.press("2")
	b.sees(".lane.critical:has(.span.suspended)", "gate")

	b.click("#resubmit", "")
	b.fill("dialog[open] [data-pair=service]", "search\r")
	b.sees("#summary", "search")
	b.click(".notice button", "Reject")
	b.fill("dialog[open] [data-field=message]", "not today\r")
	b.sees(".notice", "not today")
	b.press("5")
	b.sees("#comparison thead", name)
	b.sees("#comparison tr:has(del)", "checkout")
	assert.NotContains(t, evaluate[string](b, `document.querySelector("#comparison").textContent`), "(order)")
}

func TestALogAndItsPageAreLiveAndAWorkflowCanBeSuspendedAndTerminated(t *testing.T) {
	server := startDev(t)
	b := openTab(t, server.Server)
	b.signIn("test", "/workflows?phase=Running")
	b.sees("#results", "No workflow matches")
	b.fill("#filters [name=cron]", "half-typed")
	server.Apply(`{kind: Workflow, metadata: {name: ticking}, spec: {entrypoint: main, templates: [
  {name: main, container: {image: a, command: [sh, -c, "for n in $(seq 9999); do echo line $n; sleep 0.1; done"]}}]}}`)
	b.sees("a.row", "ticking")
	assert.Equal(t, "half-typed", evaluate[string](b, "document.activeElement.value"), "a refresh leaves the focus and the typing alone")

	b.open("/workflows/default/ticking?tab=logs")
	b.sees(".log", "line 1")
	b.sees(".log", fmt.Sprint("line ", evaluate[int](b, `document.querySelector(".log").childElementCount`)+3))
	b.click("button", "Suspend")
	b.sees("#phase", "Suspended")
	b.click("button", "Resume")
	b.sees("#phase", "Running")
	b.click("#terminate", "")
	b.click("dialog[open] [type=submit]", "")
	b.sees("#phase", "Failed")
	assert.Equal(t, "Terminate", harness.Of[events.ShutdownRequested](server.Until(events.KindWorkflow, "ticking", harness.Finished))[0].Strategy)

	b.expected = []string{"net::ERR_"}
	server.Stop()
	b.sees("#toast", "does not answer")
	server.Restart()
	b.until(`document.querySelector("#toast").hidden`)
}

func TestStepsLogsAreMergedByTimeAndTheGraphZoomsAndPans(t *testing.T) {
	server := startDev(t)
	server.Apply(`{kind: Workflow, metadata: {name: chain}, spec: {entrypoint: main, templates: [{name: wait, suspend: {}},
  {name: say, inputs: {parameters: [{name: text}]}, container: {image: a, command: [echo, "{{inputs.parameters.text}}"]}},
  {name: count, parallelism: 1, steps: [[{name: say, template: say, withSequence: {count: 8}, arguments: {parameters: [{name: text, value: "{{item}}"}]}}]]},
  {name: main, steps: [[{name: count, template: count}], [{name: a, template: wait}], [{name: b, template: wait}], [{name: c, template: wait}]]}]}}`)
	b := openTab(t, server.Server)
	b.signIn("test", "/workflows/default/chain")
	b.sees(".box.suspended", "a")
	b.press("++++")
	const scrolled = `document.querySelector("#viewport").scrollLeft`
	b.until(scrolled + " > 50")
	x, y := b.place(".box.suspended", "a", 0.5)
	before := evaluate[float64](b, scrolled)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y), chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x+40, y, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, x+40, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.until(`%s < %f && location.search === ""`, scrolled, before)
	b.press("3")
	b.until(`[...document.querySelectorAll(".log > div > :last-child")].map((e) => e.textContent).join("") === "01234567"`)
	b.sees(".log .pod", "say(7:7)")
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `"'></title></textarea></svg><img src=x class=planted><b class=planted>`
	server := startDev(t)
	body := fmt.Sprintf(`{entrypoint: main, arguments: {parameters: [{name: p, value: %[1]q, description: %[1]q, enum: [%[1]q]}]}, templates: [
  {name: main, steps: [[{name: say, template: say, withItems: [%[1]q]}, {name: gate, template: gate}]]},
  {name: gate, suspend: {}, synchronization: {mutexes: [{name: %[1]q}]}},
  {name: say, script: {image: a, command: [sh], env: [{name: P, value: %[1]q}], source: 'echo "$P"'}}]}`, markup)
	server.Apply(fmt.Sprintf(`{kind: WorkflowTemplate, metadata: {name: odd, annotations: {workflows.argoproj.io/description: %q}}, spec: %s}`, markup, body))
	server.Apply(`{kind: CronWorkflow, metadata: {name: odd}, spec: {schedules: ["0 0 29 2 *"], workflowSpec: ` + body + `}}`)
	server.Apply(`{kind: Workflow, metadata: {name: odd}, spec: {workflowTemplateRef: {name: odd}}}`)
	b := openTab(t, server.Server)
	b.signIn("test", "/")
	shows := func(path, selector string) {
		b.open(path)
		b.sees(selector, "<img src=x class=planted>")
		assert.Zero(t, evaluate[int](b, `document.querySelectorAll(".planted").length`), path)
	}
	const page = "/workflows/default/odd"
	for _, place := range [][2]string{
		{page + "?tab=logs", ".log"}, {page, "#summary"}, {page, "#graph"}, {page + "?tab=timeline", ".lane"}, {page + "?tab=events", "#events"},
		{page + "?node=odd.say", "#parts"}, {page + "?tab=manifest", "#manifest"}, {"/locks", "h2"}, {"/audit?type=LoopExpanded", "#results"},
		{"/workflow-templates", "td"}, {"/workflow-templates/default/odd", "#submit-form"}, {"/cron-workflows/default/odd", "pre"},
		{"/workflows?since=" + markup, "#results"},
	} {
		shows(place[0], place[1])
	}
	b.open(page)
	b.click(".notice button", "Reject")
	b.fill("dialog[open] [data-field=message]", markup+"\r")
	b.sees("#phase", "Failed")
	shows(page, ".notice")
	shows("/workflows", "td")
	shows("/", ".failures")

	b.expected = []string{"Content Security Policy", "TrustedHTML", "Trusted Type"}
	assert.False(t, evaluate[bool](b, `(() => { try { document.body.innerHTML = "<p>"; return true; } catch { return false; } })()`), "no script can write markup")
}
