//go:build browser

package browser

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALongLogSaysThatItIsCutAndIsSearchedAndDownloadedWhole(t *testing.T) {
	server := startDev(t)
	server.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, arguments: {parameters: [{name: p, value: first}]}, templates: [{name: main,
		initContainers: [{name: prepare, image: a, command: [echo, prepared]}],
		container: {image: a, command: [sh, -c, "echo 'The (Start)'; seq 6000; exit 1"]}}]}}`)
	server.Finish("job")
	b := openTab(t, server.Server)
	b.signIn("test", "/workflows/default/job?node=job&tab=logs")
	b.until(`document.querySelector(".log").dataset.cut.includes("last 5,000 lines")`)
	b.until(`fetch(document.querySelector("#download").href).then((r) => r.text()).then((text) => window.lines = text.split("\n").length) && window.lines === 6002`)
	b.fill("#logs [name=search]", "(start)\r")
	b.lists(".log > div > :last-child", "The (Start)")
	b.seesNo(".log[data-cut]")
	b.open("/workflows/default/job?node=job")
	b.enter("#panel-log .segments a", "prepare")
	b.lists(".log > div > :last-child", "prepared")

	put(t, server, server.Route("Workflow", "job", "retry"), `{"parameters": ["p=second"]}`)
	b.open("/workflows/default/job?tab=manifest")
	b.until(`/As it was submitted[^]*value: first[^]*after what retries[^]*value: second/.test(document.querySelector("#manifest").textContent)`)
}

// report would put what it can read of the API into its title, for the page to see.
const report = `<script>fetch("/api/v1/workflows/default").then(() => "read", () => "refused").then((said) => parent.postMessage(said + " from " + origin, "*"))</script>`

func TestArtifactsAreShownInPlaceAndAReportCannotReachTheAPI(t *testing.T) {
	server := startDev(t)
	server.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, templates: [{name: main,
		script: {image: a, command: [sh], env: [{name: REPORT, value: '` + report + `'}], source: "mkdir -p /tmp/site/deep; cd /tmp/site;
			echo \"$REPORT\" >report.html; echo '<b>plain</b>' >deep/note.txt; head -c 99 /dev/zero >data.bin;
			echo R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw== | base64 -d >dot.gif"},
		outputs: {artifacts: [{name: report, path: /tmp/site/report.html}, {name: packed, path: /tmp/site}, {name: loose, path: /tmp/site, archive: {none: {}}}]}}]}}`)
	server.Finish("job")
	b := openTab(t, server.Server)
	b.expected = []string{"Content Security Policy", "status of 400"}
	b.signIn("test", "/workflows/default/job?node=job")
	b.until(`addEventListener("message", (event) => window.said = event.data) ?? true`)
	b.enter("#artifacts a", "report")
	b.until(`window.said === "refused from null"`)
	b.enter("#artifact a", "Back to the step")

	const files = `[...document.querySelector("iframe").contentDocument.querySelectorAll("#files a")]`
	for _, folder := range []string{"packed", "loose"} {
		b.enter("#artifacts a", folder)
		b.until(files + ".length === 4")
		b.until(`Promise.all(%s.map(async (link) => {
			const response = await fetch(link.href);
			return link.textContent.split("/").pop() + " " + (response.ok ? response.headers.get("Content-Type").split(";")[0] : response.status);
		})).then((types) => window.types = types.sort().join()) && window.types`, files)
		assert.Equal(t, "data.bin 400,dot.gif image/gif,note.txt text/plain,report.html text/html", evaluate[string](b, "window.types"))
		b.until(`delete window.types`)
		b.enter("#artifact a", "Back to the step")
	}
}
