//go:build browser

package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const waitsForEver = `{entrypoint: main, synchronization: {mutexes: [{name: only-one}]}, templates: [{name: main, suspend: {}}]}`

func TestACronThatSkipsNeedsAttentionAndCanBeSuspendedRunAndBackfilled(t *testing.T) {
	server := startDev(t)
	b := openTab(t, server.Server)
	b.signIn("test", "/")
	b.sees("#attention", "Nothing needs attention")
	server.Apply(`{kind: CronWorkflow, metadata: {name: stuck}, spec: {schedules: ["@every 1s"], concurrencyPolicy: Forbid, workflowSpec: ` + waitsForEver + `}}`)
	b.sees("#attention", "concurrencyPolicy is Forbid")
	b.click("#attention a", "stuck")
	b.sees("#ticks tr:has(.skipped)", "is still active")
	b.click("button", "Suspend")
	b.sees("#phase", "Suspended")

	b.expected = []string{"status of 400"}
	b.click("#backfill", "")
	backfillFrom := func(time string) {
		b.until(`document.querySelector("dialog[open] [data-field=start]").value = %s`, time)
		b.click("dialog[open] [type=submit]", "")
	}
	backfillFrom(`"2001-01-01T00:00"`)
	b.sees("dialog[open] .refusal", "choose a shorter range")
	backfillFrom(`new Date(Date.now() - (new Date().getTimezoneOffset() + 1) * 60000).toISOString().slice(0, 16)`)
	b.sees("dialog[open] .refusal", "Ticks to run in this range:")
	b.click("dialog[open] [type=submit]", "")
	b.sees(".waits", "a backlog of")
	b.click("#cancel-backfill", "")
	b.click("dialog[open] [type=submit]", "")
	b.seesNo("#cancel-backfill")

	b.click("#submit", "Run now")
	b.sees("dialog[open]", "Forbid does not apply to it")
	b.click("dialog[open] [type=submit]", "")
	b.sees("#summary", "lock default/Mutex/only-one")
	b.click("#summary .fields a", "default/Mutex/only-one")
	b.sees(".lock:target", "1 of 1 held")
	b.sees(".lock > div:last-child a", "stuck-")
	b.press("ga")
	b.fill("#filters [name=actor]", "admin\r")
	b.until(`[...document.querySelectorAll("#results summary b")].map((e) => e.textContent).join() === "WorkflowSubmitted,CronBackfillCancelled,CronBackfillRequested,CronSuspended,CronCreated"`)
}

func TestFiltersAndVersionsHaveAddressesAndNoPageIsWiderThanAPhone(t *testing.T) {
	server := startDev(t)
	server.Apply(release)
	response, answer := server.Send(http.MethodPut, server.Route(events.KindTemplate, "release"), "application/json",
		`{"template": {"kind": "WorkflowTemplate", "spec": {"entrypoint": "main", "templates": [{"name": "main", "suspend": {"duration": "0"}}]}}}`)
	require.Equal(t, http.StatusOK, response.Status, answer)
	server.Apply(`{kind: Workflow, metadata: {name: gone, labels: {team: data}}, spec: {ttlStrategy: {secondsAfterCompletion: 0}, workflowTemplateRef: {name: release}}}`)
	server.Apply(`{kind: Workflow, metadata: {name: waiting}, spec: ` + waitsForEver + `}`)
	server.Apply(`{kind: CronWorkflow, metadata: {name: rare}, spec: {schedules: ["0 0 29 2 *"], workflowSpec: ` + waitsForEver + `}}`)
	server.Until(events.KindWorkflow, "gone", harness.Has[events.TTLExpired](1))
	b := openTab(t, server.Server)
	b.signIn("test", "/workflows")
	lists := func(names string) {
		t.Helper()
		b.until(`[...document.querySelectorAll("#results a.row")].map((e) => e.textContent).join() === %q`, names)
	}
	lists("waiting,gone")
	b.fill("#filters [name=label]", "team=data\r")
	lists("gone")
	b.sees("#results .tag", "expired")
	b.until(`history.back() ?? true`)
	lists("waiting,gone")
	for query, names := range map[string]string{
		"template=release": "gone", "cron=rare": "", "phase=Running": "waiting", "scope=live&age=1h": "waiting", "name=go": "gone",
		"until=2001-01-01T00:00:00Z": "", "namespace=other": "",
	} {
		b.open("/workflows?" + query)
		lists(names)
	}
	b.open("/workflows")
	b.press("jj\r")
	b.sees("h1", "gone")
	b.click(".facts a", "template release")
	b.sees("#changes ins", `duration: "0"`)
	b.click("#versions a", "Version 1")
	b.sees("#manifest", "building")
	b.press("d")
	b.do(chromedp.Reload())
	b.until(`document.documentElement.dataset.theme === "dark"`)

	b.do(chromedp.EmulateViewport(360, 740))
	for _, path := range strings.Fields(`/ /workflows /cron-workflows /cron-workflows/default/rare /workflow-templates /workflow-templates/default/release
		/locks /usage /audit /approvals /new /notifiers /workflow-templates/default/release/steps /cron-workflows/default/rare/edit
		/workflows/default/gone?tab=templates /workflows/default/gone?tab=logs /workflows/default/waiting /workflows/default/gone?tab=timeline /workflows/default/gone?tab=events /workflows/default/gone?tab=manifest`) {
		b.open(path)
		assert.Equal(t, 360, evaluate[int](b, "document.documentElement.scrollWidth"), path)
	}
}
