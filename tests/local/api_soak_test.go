//go:build soak

package local

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/grpc/transcode"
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

// timeCall times a method that has one answer.
func (a argoUser) timeCall(method, request string) {
	transport := plainHTTP2()
	a.time("gRPC "+method+" "+request, func() int {
		call, err := a.callWorkflows(transport, method, request)
		require.NoError(a.t, err)
		answer, err := io.ReadAll(call.frames)
		require.NoError(a.t, err)
		require.Equal(a.t, "0", call.Trailer.Get("Grpc-Status"))
		return len(answer)
	})
}

// watch follows a workflow until the start of a message has the sign. It calls opened after each message.
type watch func(name, sign string, opened func()) error

func (a argoUser) watchByREST(name, sign string, opened func()) error {
	address := a.Client.Server + "/api/v1/workflow-events/default?listOptions.fieldSelector=metadata.name=" + name
	request, _ := http.NewRequestWithContext(a.t.Context(), http.MethodGet, address, nil)
	request.Header.Set("Authorization", "Bearer "+a.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	for lines, isStart, isLast := bufio.NewReaderSize(response.Body, 64<<10), true, false; ; {
		piece, more, err := lines.ReadLine()
		isLast = isLast || isStart && bytes.Contains(piece, []byte(`/phase":"`+sign))
		if err != nil || isLast && !more {
			return err
		}
		if !more {
			opened()
		}
		isStart = !more
	}
}

func (a argoUser) watchByGRPC(name, sign string, opened func()) error {
	transport := plainHTTP2()
	defer transport.CloseIdleConnections()
	call, err := a.callWorkflows(transport, "WatchWorkflows", `{"namespace": "default", "listOptions": {"fieldSelector": "metadata.name=`+name+`"}}`)
	if err != nil {
		return err
	}
	defer call.Body.Close() //nolint:errcheck // It is only read.
	for {
		start, err := call.next()
		if err != nil || bytes.Contains(start, transcode.AppendText([]byte("/phase"), 2, sign)) {
			return err
		}
		opened()
	}
}

// timeWatches opens watches, each on a connection of its own, ends the workflow, and waits until each has seen that.
func (a argoUser) timeWatches(count int, protocol string, follow watch, name string) {
	var opened, told sync.WaitGroup
	began := time.Now()
	for range count {
		opened.Add(1)
		told.Go(func() {
			open := sync.OnceFunc(opened.Done)
			defer open()
			assert.NoError(a.t, follow(name, "Succeeded", open))
		})
	}
	opened.Wait()
	opening := time.Since(began)
	began = time.Now()
	_, err := a.Act(a.t.Context(), workflows, name, "resume")
	require.NoError(a.t, err)
	told.Wait()
	a.t.Logf("%d watches of %s by %s: opened in %d ms, all told in %d ms", count, name, protocol, opening.Milliseconds(), time.Since(began).Milliseconds())
}

func (a argoUser) applyLarge(name string) { a.applyLoop(name, 10_000) }

func (a argoUser) applyLoop(name string, items int) {
	a.Apply(`{kind: Workflow, metadata: {name: ` + name + `}, spec: {entrypoint: main, templates: [{name: wait, suspend: {duration: "0"}}, {name: gate, suspend: {}},
  {name: main, steps: [[{name: each, template: wait, withSequence: {count: "` + fmt.Sprint(items) + `"}}], [{name: gate, template: gate}]]}]}}`)
	a.Until(workflows, name, harness.Has[events.NodeSucceeded](items+1))
}

// timeCommands has the argo CLI use each protocol.
func (a argoUser) timeCommands(lines ...string) {
	for _, line := range lines {
		a.timeReads(line+" --argo-http1", line)
	}
}

func TestTimeReadsOfALargeWorkflow(t *testing.T) {
	a := startArgo(t, byGRPC)
	a.applyLarge("large")
	a.timeReads("/workflows/default/large", "/workflows/default/large?fields=status.phase", "/workflows/default")
	a.timeCall("GetWorkflow", `{"namespace": "default", "name": "large"}`)
	a.timeCall("GetWorkflow", `{"namespace": "default", "name": "large", "fields": "status.phase"}`)
	a.timeCall("ListWorkflows", `{"namespace": "default"}`)
	a.timeCommands("get large", "list")
	for protocol, follow := range map[string]watch{"rest": a.watchByREST, "grpc": a.watchByGRPC} {
		for _, count := range []int{1, 500} {
			name := fmt.Sprint(protocol, "-", count)
			a.applyLarge(name)
			a.timeWatches(count, protocol, follow, name)
		}
		a.Apply(gate(protocol+"-small", ""))
		a.timeWatches(500, protocol, follow, protocol+"-small")
	}
	a.timeCommands("wait rest-1")
}

func TestTimeReadsOfManyLogs(t *testing.T) {
	a := startArgo(t, byGRPC)
	const pods = 1000
	a.Apply(fmt.Sprintf(`{kind: Workflow, metadata: {name: loud}, spec: {entrypoint: main, parallelism: 8, podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s},
  templates: [{name: say, container: {image: a, command: [seq, "100"]}}, {name: main, steps: [[{name: each, template: say, withSequence: {count: "%d"}}]]}]}}`, pods))
	a.Until(workflows, "loud", harness.Has[events.PodDeleted](pods))
	a.timeReads("/workflows/default/loud/log")
	a.timeCall("WorkflowLogs", `{"namespace": "default", "name": "loud"}`)
	a.timeCommands("logs loud")
}

func TestTimeReadsOfHistories(t *testing.T) {
	a := startArgo(t, byGRPC)
	for _, items := range []int{25, 10_000} {
		name, other, file := fmt.Sprint("loop-", items), fmt.Sprint("other-", items), filepath.Join(t.TempDir(), "history.jsonl")
		a.applyLoop(name, items)
		a.applyLoop(other, items)
		exported := a.run("export", name)
		require.NoError(t, os.WriteFile(file, []byte(exported), 0o600))
		t.Logf("%s has %d events", name, strings.Count(exported, "\n")-2)

		route, at := "/workflows/default/"+name, fmt.Sprint(2*items)
		a.timeReads(route+"?at="+at, route+"/export", route+"/diff?other="+other)
		for _, command := range [][]string{{"get", name, "--at", at}, {"export", name}, {"diff", name, other}, {"replay", file}, {"replay", "--check", file}} {
			a.time("wakeline "+strings.Join(command, " "), func() int { return len(a.run(command...)) })
		}
	}
}
