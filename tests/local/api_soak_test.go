//go:build soak

package local

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func (a argoUser) time(what string, do func() int) {
	took, size := make([]time.Duration, 5), 0
	for i := range took {
		began := time.Now()
		size = do()
		took[i] = time.Since(began)
	}
	slices.Sort(took)
	a.t.Logf("%-70s median %6d ms, %9d bytes", what, took[len(took)/2].Milliseconds(), size)
}

func (a argoUser) timeReads(routesAndCommands ...string) {
	for _, what := range routesAndCommands {
		a.time(what, func() int {
			if what[0] != '/' {
				return len(a.says(what, ""))
			}
			status, answer := a.request(http.MethodGet, what[1:], "")
			require.Equal(a.t, http.StatusOK, status, answer)
			return len(answer)
		})
	}
}

// timeWatches opens watches, makes a change, and waits until each has seen it.
func (a argoUser) timeWatches(count int, query, sign string, change func()) {
	var opened, told sync.WaitGroup
	began := time.Now()
	for range count {
		opened.Add(1)
		told.Go(func() {
			open := sync.OnceFunc(opened.Done)
			defer open()
			request, _ := http.NewRequestWithContext(a.t.Context(), http.MethodGet, a.Client.Server+"/api/v1/workflow-events/default?"+query, nil)
			request.Header.Set("Authorization", "Bearer "+a.Token)
			response, err := http.DefaultClient.Do(request)
			if !assert.NoError(a.t, err) {
				return
			}
			defer response.Body.Close() //nolint:errcheck // It is only read.
			for lines := bufio.NewReaderSize(response.Body, 64<<10); assert.Equal(a.t, http.StatusOK, response.StatusCode); {
				piece, more, err := lines.ReadLine()
				if !assert.NoError(a.t, err) || bytes.Contains(piece, []byte(sign)) {
					return
				} else if !more {
					open()
				}
			}
		})
	}
	opened.Wait()
	opening := time.Since(began)
	began = time.Now()
	change()
	told.Wait()
	a.t.Logf("%d watches of %s: opened in %d ms, all told in %d ms", count, query, opening.Milliseconds(), time.Since(began).Milliseconds())
}

func TestTimeReadsOfALargeWorkflow(t *testing.T) {
	a := startArgo(t, byHTTP1)
	a.Apply(`{kind: Workflow, metadata: {name: large}, spec: {entrypoint: main, templates: [{name: wait, suspend: {duration: "0"}}, {name: gate, suspend: {}},
  {name: main, steps: [[{name: each, template: wait, withSequence: {count: "10000"}}], [{name: gate, template: gate}]]}]}}`)
	a.Until(workflows, "large", harness.Has[events.NodeSucceeded](10_001))
	a.timeReads("/workflows/default/large", "/workflows/default/large?fields=status.phase", "/workflows/default", "get large", "list")
	act := func(name, action string) func() {
		return func() { _, err := a.Act(t.Context(), workflows, name, action); require.NoError(t, err) }
	}
	const large = "listOptions.fieldSelector=metadata.name=large"
	a.timeWatches(1, large, `"suspend":true`, act("large", "suspend"))
	a.timeWatches(500, large, `"workflows.argoproj.io/phase":"Succeeded"`, act("large", "resume"))
	a.timeReads("wait large")
	a.Apply(gate("small", ""))
	a.timeWatches(500, "listOptions.fieldSelector=metadata.name=small", `"Succeeded"`, act("small", "resume"))

	const pods = 1000
	a.Apply(fmt.Sprintf(`{kind: Workflow, metadata: {name: loud}, spec: {entrypoint: main, parallelism: 8, podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s},
  templates: [{name: say, container: {image: a, command: [seq, "100"]}}, {name: main, steps: [[{name: each, template: say, withSequence: {count: "%d"}}]]}]}}`, pods))
	a.Until(workflows, "loud", harness.Has[events.PodDeleted](pods))
	a.timeReads("/workflows/default/loud/log", "logs loud")
}
