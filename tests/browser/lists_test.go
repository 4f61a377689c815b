//go:build browser

package browser

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const (
	waits   = `{entrypoint: main, templates: [{name: main, suspend: {}}]}`
	instant = `{entrypoint: main, templates: [{name: main, suspend: {duration: "0"}}]}`
)

func TestSelectedRowsAreActedOnAfterACount(t *testing.T) {
	server := startDev(t)
	server.Apply(`{kind: Workflow, metadata: {name: done}, spec: ` + instant + `}`)
	for _, name := range []string{"a", "b", "c"} {
		server.Apply(`{kind: Workflow, metadata: {name: ` + name + `}, spec: ` + waits + `}`)
		server.Apply(`{kind: CronWorkflow, metadata: {name: ` + name + `}, spec: {schedules: ["0 0 29 2 *"], workflowSpec: ` + waits + `}}`)
	}
	server.Finish("done")
	b := openTab(t, server.Server)
	b.signIn("test", "/workflows")
	b.press("jxjxjjx")
	b.sees("#bulk", "3 selected")
	b.enter("#bulk-Terminate", "")
	b.sees("dialog[open] h2", "Terminate 2 workflows?")
	b.sees("dialog[open]", "c, b. It does not apply to 1 of the selected.")

	b.expected = []string{"status of 400"}
	put(t, server, server.Route(events.KindWorkflow, "b", "terminate"), "")
	server.Finish("b")
	b.enter("dialog[open] [type=submit]", "")
	b.sees("dialog[open] .refusal", "1 of 2 done. These stay selected:\nb: cannot shutdown a completed workflow")
	b.enter("dialog[open] button", "Cancel")
	b.lists("#results .phase", "Failed,Failed,Running,Succeeded")
	b.confirm("#bulk-Delete")
	b.lists("#results tr:has(.tag) a.row", "b,done")

	b.becomePhone()
	b.open("/cron-workflows")
	b.press("jxjx")
	b.fitsThePhone()
	b.confirm("#bulk-Suspend")
	b.lists(".crons .phase", "Suspended,Suspended,Active")
	b.until(`document.querySelector("#bulk").hidden`)

	// A menu lies over the page.
	b.click("#account summary", "")
	b.click("#sign-out", "")
	b.sees("h1", "Sign in")
}

func TestWhatNeedsALookIsOnTheFirstPageAndALockNamesItsStep(t *testing.T) {
	server := startDev(t)
	const locked = `{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, templates: [{name: main, steps: [[{name: write, template: write}]]},
		{name: write, suspend: {}, synchronization: {mutexes: [{name: %s}]}}]}}`
	server.Apply(`{kind: CronWorkflow, metadata: {name: stuck}, spec: {schedules: ["@every 1s"], concurrencyPolicy: Forbid, workflowSpec: ` + waits + `}}`)
	server.Apply(fmt.Sprintf(locked, "holder", "wanted"))
	server.Apply(fmt.Sprintf(locked, "waiter", "wanted"))
	for i := range 51 {
		server.Apply(fmt.Sprintf(`{kind: CronWorkflow, metadata: {name: fine-%d}, spec: {schedules: ["0 0 29 2 *"], workflowSpec: %s}}`, i, waits))
		server.Apply(fmt.Sprintf(locked, fmt.Sprint("alone-", i), fmt.Sprint("own-", i)))
	}
	b := openTab(t, server.Server)
	b.signIn("test", "/cron-workflows")
	b.sees(".crons tbody tr:first-child", "stuck")
	b.press("gl")
	b.enter(".lock:first-child > div:last-child a", "waiter: write")
	b.sees("#panel h2", "write")
	b.sees("#details a", "default/Mutex/wanted")
}

func TestABackfillHidesNoTickRunsNoneTwiceAndCrossesAChangeOfTheClocks(t *testing.T) {
	server := startDev(t)
	server.Apply(`{kind: WorkflowTemplate, metadata: {name: report}, spec: {entrypoint: main, templates: [{name: main, suspend: {duration: "0"}}],
		arguments: {parameters: [{name: region, value: eu}, {name: format, value: csv}]}}}`)
	const refers = `{workflowTemplateRef: {name: report}, arguments: {parameters: [{name: region, value: us}]}}`
	server.Apply(`{kind: CronWorkflow, metadata: {name: nightly}, spec: {schedules: ["0 3 * * *"], timezone: Europe/Berlin, workflowSpec: ` + refers + `}}`)
	b := openTab(t, server.Server)
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "UTC"})
		return err
	}))
	b.signIn("test", "/cron-workflows/default/nightly")
	backfill := func(end string) {
		b.enter("#backfill", "")
		b.until(`(document.querySelector("dialog[open] [data-field=start]").value = "2026-03-28T00:00", document.querySelector("dialog[open] [data-field=end]").value = %q)`, end)
		b.enter("dialog[open] [type=submit]", "")
	}
	backfill("2026-03-29T12:00")
	b.sees("dialog[open] .refusal", "2026")
	b.enter("dialog[open] [type=submit]", "")
	b.sees("#last-backfill", "2 of its 2 ticks have had a run, of which 0 failed")
	b.until(`/Mar 29, 2026.*01:00:00 UTC.*Mar 28, 2026.*02:00:00 UTC/.test([...document.querySelectorAll("#ticks time")].map((e) => e.title).join())`)
	backfill("2026-03-29T12:00")
	b.sees("dialog[open] .refusal", "There is nothing to run: all 2 ticks")
	b.enter("dialog[open] button", "Cancel")

	b.enter("#submit", "Run now")
	b.until(`[...document.querySelectorAll("dialog[open] [data-pair]")].map((e) => e.value).join() === "us,csv"`)
	b.enter("dialog[open] [type=submit]", "")
	b.sees("#summary", "csv")
	name := evaluate[string](b, `document.querySelector("h1 span").textContent`)
	b.enter(".facts a", "cron nightly")
	b.sees("#runs", name)
	b.enter("#grid", "")
	b.until(`document.querySelectorAll("#steps-by-run tbody .cell .icon.succeeded").length === 3`)

	// Far more backfilled ticks than a row shows leave the scheduled one, and the suspension after it.
	server.Apply(`{kind: CronWorkflow, metadata: {name: often}, spec: {schedules: ["* * * * *", "@every 1s"], when: "{{= false }}", workflowSpec: ` + refers + `}}`)
	server.Until(events.KindCron, "often", harness.Has[events.CronTickSkipped](1))
	put(t, server, server.Route(events.KindCron, "often", "suspend"), "")
	body := fmt.Sprintf(`{"start": %q, "end": %q}`, time.Now().Add(-time.Hour).Format(time.RFC3339), time.Now().Add(-55*time.Minute).Format(time.RFC3339))
	response, answer := server.Send(http.MethodPost, server.Route(events.KindCron, "often", "backfill"), "application/json", body)
	require.Equal(t, http.StatusOK, response.Status, answer)
	b.open("/cron-workflows/default/often")
	b.sees("#last-backfill", "0 of its 301 ticks have had a run, of which 0 failed; 301 started nothing, the last because when")
	b.sees("#ticks tbody tr:first-child", "admin suspended the cron")
	b.until(`Date.now() - Date.parse(document.querySelector("#ticks tbody tr:nth-child(2) time").dateTime) < 30 * 60000`)
}

func TestTheStepThatFailedARunIsNamedAndALoopCountsAllItsItems(t *testing.T) {
	server := startDev(t)
	server.Apply(`{kind: Workflow, metadata: {name: failing}, spec: {entrypoint: main, onExit: late, templates: [
		{name: main, steps: [[{name: optional, template: late, withItems: [1, 2, 3], continueOn: {failed: true}}], [{name: real, template: real}]]},
		{name: late, container: {image: a, command: [sh, -c, "exit 2"]}}, {name: real, container: {image: a, command: [sh, -c, "exit 7"]}}]}}`)
	server.Apply(`{kind: Workflow, metadata: {name: loop}, spec: {entrypoint: main, templates: [{name: wait, suspend: {}},
		{name: main, parallelism: 2, steps: [[{name: each, template: wait, withSequence: {count: 500}}]]}]}}`)
	b := openTab(t, server.Server)
	b.signIn("test", "/workflows")
	b.sees("#results tr", "real: main: Error (exit code 7)")
	b.sees("#results tr", "0/500")
	b.open("/workflows/default/loop")
	b.sees(".facts", "0 of 500 done")
	b.open("/workflows/default/failing")
	b.lists(".notice a", "real")
	took := evaluate[string](b, `document.querySelector(".title .facts li:nth-child(3)").textContent`)
	b.open("/workflows?name=failing")
	b.lists("#results td:last-child", took)
	b.open("/")
	b.sees(".failures", "real: main: Error (exit code 7)")

	put(t, server, server.Route(events.KindWorkflow, "loop", "set"), `{"nodeFieldSelector": "templateName=wait", "phase": "Succeeded"}`)
	b.open("/workflows")
	b.sees("#results tr", "2/500")
	assert.False(t, strings.Contains(evaluate[string](b, "document.body.innerText"), "child '"))
}
