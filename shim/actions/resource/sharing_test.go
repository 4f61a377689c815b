package resource

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
)

// onLine is a log that acts when it is written a text.
type onLine struct {
	text string
	act  func()
}

func (l onLine) Write(written []byte) (int, error) {
	if strings.Contains(string(written), l.text) {
		l.act()
	}
	return len(written), nil
}

// startAPIServerWith lets a test answer some requests itself.
func startAPIServerWith(t *testing.T, answers func(http.ResponseWriter, *http.Request) bool) *apiServer {
	api := &apiServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if !answers(w, r) {
			api.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	useKubeconfig(t, fmt.Sprintf("{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c, namespace: team}}], current-context: c}", server.URL))
	return api
}

func creation(t *testing.T, name string, flags ...string) pod.ResourceAction {
	manifest := "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
	return pod.ResourceAction{Namespace: "team", Folder: t.TempDir(), Resource: spec.Resource{Action: "create", Manifest: manifest, Flags: flags}}
}

func TestManyActionsAtOnceKeepToTheirOwnLogsAndReadTheSchemaOnce(t *testing.T) {
	var schemaReads atomic.Int32
	api := startAPIServerWith(t, func(w http.ResponseWriter, r *http.Request) bool {
		switch r.URL.Path {
		case "/openapi/v3":
			fmt.Fprint(w, `{"paths": {"api/v1": {"serverRelativeURL": "/openapi/v3/api/v1"}}}`)
		case "/openapi/v3/api/v1":
			schemaReads.Add(1)
			fmt.Fprint(w, `{"openapi": "3.0.0", "paths": {"/": {"patch": {"parameters": [{"name": "fieldValidation", "in": "query"}],
				"x-kubernetes-group-version-kind": {"group": "", "version": "v1", "kind": "ConfigMap"}}}}}`)
		default:
			if r.Method == http.MethodPost {
				assert.Equal(t, "Strict", r.URL.Query().Get("fieldValidation"))
				w.Header().Set("Warning", `299 - "it is old"`)
			}
			return false
		}
		return true
	})
	runner, cache := NewRunner(), t.TempDir()
	var steps sync.WaitGroup
	for i := range 20 {
		steps.Go(func() {
			var log strings.Builder
			action := creation(t, fmt.Sprint("n", i))
			action.CacheFolder = cache
			if i%5 == 0 {
				action.Manifest = "{apiVersion: v1, kind: Unknown, metadata: {name: a}}"
				assert.Error(t, runner.Run(t.Context(), withFlags(action, "--validate=false"), &log))
				return
			}
			assert.NoError(t, runner.Run(t.Context(), action, &log))
			assert.Equal(t, fmt.Sprintf("Warning: it is old\nconfigmap/n%d\n", i), log.String())
		})
	}
	steps.Wait()
	assert.Len(t, api.writes, 16)
	assert.EqualValues(t, 1, schemaReads.Load())
}

func TestAWorkerKeepsLittleOfEachRun(t *testing.T) {
	api, runner := startAPIServer(t), NewRunner()
	heapAfter := func(action pod.ResourceAction, runs int) int {
		for range runs {
			require.NoError(t, runner.Run(t.Context(), action, io.Discard))
		}
		api.mutex.Lock()
		defer api.mutex.Unlock()
		api.writes = nil
		runtime.GC()
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return int(memory.HeapAlloc)
	}
	for verb, flags := range map[string][]string{"create": {"--validate=false"}, "apply": {"--validate=false", "--server-side"}, "patch": nil} {
		action := creation(t, "a", flags...)
		action.Action = verb
		const runs = 50
		before := heapAfter(action, 2)
		kept := (heapAfter(action, runs) - before) / runs
		assert.Less(t, kept, 24<<10, verb)
	}
}

func withFlags(action pod.ResourceAction, flags ...string) pod.ResourceAction {
	action.Flags = flags
	return action
}

func TestAStoppedActionEndsItsRequestAndBeginsNoOther(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var writes atomic.Int32
	startAPIServerWith(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		writes.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		stop()
		<-r.Context().Done()
		return true
	})
	action := creation(t, "a", "--validate=false")
	action.Manifest = twoObjects
	require.ErrorContains(t, NewRunner().Run(ctx, action, io.Discard), "context canceled")
	assert.EqualValues(t, 1, writes.Load())
}

func TestFlagsThatActOnTheWholeProcessAreNotShared(t *testing.T) {
	for flag, isShared := range map[string]bool{
		"-v=6": false, "-v": false, "--v=4": false, "--watch": false, "-w": false, "--sort-by=.a": false,
		"--validate=false": true, "--wait=false": true, "configmap": true, "-A": true, "-lapp=web": true,
	} {
		assert.Equal(t, isShared, NewRunner().Obstacle(creation(t, "a", flag)) == "", flag)
	}
}
