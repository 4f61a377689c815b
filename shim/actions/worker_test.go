package actions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
)

func newPerformer(resources Resources) *performer {
	plugins := newPluginClient()
	plugins.firstGap = time.Millisecond
	return &performer{resources: resources, plugins: plugins}
}

// ran is what a worker reports of a step.
type ran struct {
	protocol.StepEnd
	report protocol.Report
	log    string
}

func (p *performer) try(ctx context.Context, action pod.Action, instructions protocol.Instructions) ran {
	encoded, _ := json.Marshal(action)
	var log syncBuffer
	end := p.Run(ctx, protocol.Assignment{Task: protocol.Task{Action: encoded, Instructions: instructions}}, &log)
	report, _ := protocol.ParseMessage(end.Message) // An unfit step has none.
	return ran{end, report, log.String()}
}

func TestAWorkerMakesAllOfItsRequestsAtOnce(t *testing.T) {
	const steps = 256
	var arrived sync.WaitGroup
	arrived.Add(steps)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		if r.URL.Path == "/7" {
			w.WriteHeader(http.StatusTeapot)
		}
		fmt.Fprint(w, r.URL.Path)
	})
	p := newPerformer(noCluster{})
	var running sync.WaitGroup
	for i := range steps {
		running.Go(func() {
			path := fmt.Sprint("/", i)
			got := p.try(t.Context(), pod.Action{HTTP: &spec.HTTP{URL: url + path}}, protocol.Instructions{CaptureResult: true})
			assert.Equal(t, &path, got.report.Result)
			if i == 7 {
				const reason = "received non-2xx response code: 418"
				assert.Equal(t, []any{64, reason, "/7\n" + reason + "\n"}, []any{got.ExitCode, got.report.Message, got.log})
			} else {
				assert.Equal(t, []any{0, "", path + "\n"}, []any{got.ExitCode, got.report.Message, got.log})
			}
		})
	}
	running.Wait()
}

func TestAStopEndsTheRequest(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		stop()
		<-r.Context().Done()
	})
	got := newPerformer(noCluster{}).try(ctx, pod.Action{HTTP: &spec.HTTP{URL: url}}, protocol.Instructions{CaptureResult: true})
	assert.Equal(t, 143, got.ExitCode)
	assert.True(t, got.report.Interrupted)
}

func TestASecretThatTheWorkerLacksGetsTheStepAPod(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Key")) })
	header := secretHeader("X-Key", "token", false)
	action := pod.Action{HTTP: &spec.HTTP{URL: url, Headers: []spec.HTTPHeader{header}}}
	got := newPerformer(noCluster{}).try(t.Context(), action, protocol.Instructions{CaptureResult: true})
	assert.Equal(t, protocol.StepEnd{Reason: protocol.EndUnfit, Message: `the Secret "api" had no key "token" when its worker started`}, got.StepEnd)

	t.Setenv(pod.ActionSecretVariable(*header.ValueFrom.SecretKeyRef), token)
	got = newPerformer(noCluster{}).try(t.Context(), action, protocol.Instructions{CaptureResult: true})
	assert.Equal(t, new(token), got.report.Result)
}

// echoingResources writes a step's manifest as its output, unless that says otherwise.
type echoingResources struct{ noCluster }

func (echoingResources) Run(_ context.Context, action pod.ResourceAction, _ io.Writer) error {
	switch action.Manifest {
	case "fail":
		return errors.New("it is refused")
	case "panic":
		panic("a fault")
	}
	return os.WriteFile(action.Outputs[0].Path, []byte(action.Manifest+"\n"), 0o600)
}

func TestAResourceStepHasOnlyItsOwnOutputs(t *testing.T) {
	p, folder := newPerformer(echoingResources{}), t.TempDir()
	run := func(manifest string) ran {
		path := filepath.Join(folder, "output-0")
		action := &pod.ResourceAction{Folder: folder, Outputs: []pod.ResourceOutput{{Name: "out", ValueFrom: spec.ValueFrom{Path: path}}}}
		action.Manifest = manifest
		return p.try(t.Context(), pod.Action{Resource: action}, protocol.Instructions{Files: []protocol.File{{Name: "out", Path: path}}})
	}
	assert.Equal(t, protocol.Report{Parameters: map[string]string{"out": "first"}}, run("first").report)
	for manifest, reason := range map[string]string{"fail": "it is refused", "panic": "panic: a fault"} {
		got := run(manifest)
		assert.Equal(t, []any{64, reason}, []any{got.ExitCode, got.report.Message})
		assert.Empty(t, got.report.Parameters)
	}
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}

// plugin gives its answers in turn, and then the last again. One that starts with three digits is that status.
type plugin struct {
	pod.PluginEndpoint
	calls atomic.Int32
}

func startPlugin(t *testing.T, name string, answers ...string) *plugin {
	p := &plugin{PluginEndpoint: pod.PluginEndpoint{Name: name, TokenPath: filepath.Join(t.TempDir(), "token")}}
	require.NoError(t, writeTokens([]string{p.TokenPath}))
	expected, err := os.ReadFile(p.TokenPath)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "POST /api/v1/template.execute Bearer "+string(expected), r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"))
		assert.JSONEq(t, `{"workflow": {"metadata": {"name": "w", "namespace": "", "uid": ""}},
			"template": {"name": "t", "inputs": {}, "outputs": {}, "metadata": {}, "plugin": {"hello": null}}}`, string(body))
		answer, status := answers[min(int(p.calls.Add(1)), len(answers))-1], 0
		if _, err := fmt.Sscanf(answer, "%3d", &status); err == nil {
			w.WriteHeader(status)
			answer = answer[3:]
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	p.Port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	return p
}

func (p *performer) tryPlugins(ctx context.Context, t *testing.T, plugins ...*plugin) ran {
	action := &pod.PluginAction{ReportPath: filepath.Join(t.TempDir(), "report")}
	action.Request.Workflow.Metadata.Name = "w"
	action.Request.Template.Template = spec.Template{Name: "t", Plugin: spec.Plugin{"hello": {}}}
	for _, each := range plugins {
		action.Plugins = append(action.Plugins, each.PluginEndpoint)
	}
	return p.try(ctx, pod.Action{Plugin: action}, protocol.Instructions{ReportPath: action.ReportPath})
}

func TestAPluginsAnswersEndItsStep(t *testing.T) {
	const done, running = `{"node": {"phase": "Succeeded"}}`, `{"node": {"phase": "Running", "message": "begun"}, "requeue": "1ms"}`
	large := `{"node": {"phase": "Succeeded", "outputs": {"result": "` + strings.Repeat("x", protocol.MaxActionResultBytes+1) + `"}}}`
	for name, c := range map[string]struct {
		answers     []string
		calls, code int
		message     string
	}{
		"success":         {[]string{`{"node": {"phase": "Succeeded", "message": "hi"}, "requeue": "1ms"}`}, 1, 0, "hi"},
		"failure":         {[]string{`{"node": {"phase": "Failed", "message": "no"}}`}, 1, 64, "no"},
		"error":           {[]string{`{"node": {"phase": "Error", "message": "no"}}`}, 1, 70, "no"},
		"requeue":         {[]string{running, running, done}, 3, 0, "begun"},
		"not its own":     {[]string{`{}`}, 1, 64, "no plugin executed the template"},
		"busy":            {[]string{"503", "503", done}, 3, 0, ""},
		"always busy":     {[]string{"503later"}, 5, 64, "the plugin p: 503 Service Unavailable: later"},
		"broken":          {[]string{"500oops"}, 1, 64, "the plugin p: 500 Internal Server Error: oops"},
		"no JSON":         {[]string{"<html>"}, 1, 64, "the plugin p: its answer cannot be read: invalid character '<' looking for beginning of value"},
		"no requeue":      {[]string{`{"node": {"phase": "Running"}}`}, 1, 70, "the plugin p answered with neither a final phase nor a requeue, so the step would never end"},
		"a strange phase": {[]string{`{"node": {"phase": "Done"}}`}, 1, 70, `the plugin p answered with the phase "Done", which a step cannot have`},
		"a large result":  {[]string{large}, 1, 70, "the plugin p answered Succeeded, but its result is larger than 2 MiB"},
		"artifacts": {
			[]string{`{"node": {"phase": "Succeeded", "outputs": {"artifacts": [{"name": "a"}]}}}`}, 1, 70,
			"the plugin p answered Succeeded, but outputs.artifacts from a plugin are not supported by Wakeline; give the location as a parameter",
		},
	} {
		p := startPlugin(t, "p", c.answers...)
		got := newPerformer(noCluster{}).tryPlugins(t.Context(), t, p)
		assert.Equal(t, []any{c.calls, c.code, c.message}, []any{int(p.calls.Load()), got.ExitCode, got.report.Message}, name)
	}
}

func TestAStepIsOfferedToEachPluginInTurn(t *testing.T) {
	without, other := startPlugin(t, "without", "404"), startPlugin(t, "other", "{}")
	own := startPlugin(t, "own", `{"node": {"phase": "Failed", "outputs": {"result": "r\n",
		"parameters": [{"name": "a", "value": "{{x}}"}, {"name": "n", "value": 1.50}, {"name": "declared"}]}}}`)
	last, p := startPlugin(t, "last", "500"), newPerformer(noCluster{})
	for range 2 {
		got := p.tryPlugins(t.Context(), t, without, other, own, last)
		assert.Equal(t, protocol.Report{Result: new("r\n"), Parameters: map[string]string{"a": "{{x}}", "n": "1.50"}}, got.report)
		assert.Equal(t, "own: Failed\n", got.log)
	}
	assert.Equal(t, []int32{1, 2, 0}, []int32{without.calls.Load(), other.calls.Load(), last.calls.Load()})
}

func TestAStopEndsTheWaitForARequeue(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	p := startPlugin(t, "p", `{"node": {"phase": "Running"}, "requeue": "1h"}`)
	action := pod.PluginAction{Plugins: []pod.PluginEndpoint{p.PluginEndpoint}}
	action.Request.Workflow.Metadata.Name = "w"
	action.Request.Template.Template = spec.Template{Name: "t", Plugin: spec.Plugin{"hello": {}}}
	ended := newPerformer(noCluster{}).carryOut(ctx, pod.Action{Plugin: &action}, io.Discard, logFunc(stop))
	assert.Equal(t, ending{code: 143}, ended)
}

type logFunc func()

func (f logFunc) Write(written []byte) (int, error) {
	f()
	return len(written), nil
}
