package local

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheHTTPExampleAsksAgain(t *testing.T) {
	m := newMachine(t)
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, "$(ready)")
	}))
	defer server.Close()
	output := m.run("run", examples+"http.yaml", "-p", "url="+server.URL)
	assert.Contains(t, output, "successCondition 'response.statusCode == 200' evaluated false")
	assert.Contains(t, output, "it said $(ready)")
	assert.EqualValues(t, 2, asked.Load())
}

func TestALargeResponseIsAStepsWholeResult(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat("x", 1_500_000))
	}))
	defer server.Close()
	output, code := newMachine(t).try(`
kind: Workflow
metadata: {name: large}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: ask, template: ask}]
        - - name: measure
            template: say
            arguments: {parameters: [{name: size, value: "{{=len(steps.ask.outputs.result)}}"}]}
    - {name: ask, http: {url: "`+server.URL+`"}}
    - name: say
      inputs: {parameters: [{name: size}]}
      container: {image: a, command: [echo, "it has {{inputs.parameters.size}} bytes"]}
`, "run", "-")
	ending := output[max(0, len(output)-2000):]
	require.Zero(t, code, ending)
	assert.True(t, strings.Contains(output, "it has 1500000 bytes"), ending)
}

func TestADataTemplateListsTheFolderStore(t *testing.T) {
	output, code := newMachine(t).try(`
kind: Workflow
metadata: {name: listing}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: write, template: write}]
        - [{name: list, template: list}]
    - name: write
      container: {image: a, command: [sh, -c, "mkdir /tmp/in; touch /tmp/in/a.csv /tmp/in/b.txt"]}
      outputs: {artifacts: [{name: in, path: /tmp/in, archive: {none: {}}, s3: {key: incoming}}]}
    - name: list
      data:
        source: {artifactPaths: {name: files, s3: {key: incoming}}}
        transformation: [{expression: 'filter(data, {# endsWith ".csv"})'}]
`, "run", "-")
	require.Zero(t, code, output)
	assert.Contains(t, output, `["incoming/a.csv"]`)
}

func TestAResourceTemplateSaysThatItNeedsACluster(t *testing.T) {
	output, code := newMachine(t).try(
		"{kind: Workflow, metadata: {name: get}, spec: {entrypoint: main, templates: [{name: main, resource: {action: get, flags: [pods]}}]}}", "run", "-")
	assert.NotZero(t, code)
	assert.Contains(t, output, "a resource template needs a cluster")
}

func TestThePluginExampleGreetsWhateverTheName(t *testing.T) {
	output := newMachine(t).run("run", examples+"plugin.yaml", "--local-ignore", "resources,seccompProfile", "-p", `who="}, $(x)`)
	assert.Contains(t, output, `it said Hello, "}, $(x)`)
}
