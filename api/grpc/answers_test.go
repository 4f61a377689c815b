package grpc

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/controller/memory"
)

func workflowOf(size int) json.RawMessage {
	return json.RawMessage(`{"status": {"message": "` + strings.Repeat("a", size) + `"}}`)
}

func newPage(shared *answers, bodies app.Bodies) *gathered {
	list := transcode.Methods()["/workflow.WorkflowService/ListWorkflows"].Answer
	return &gathered{call: &call{Call: &web.Call{W: httptest.NewRecorder()}, answer: list, answers: shared}, memory: bodies.Gather()}
}

func TestADocumentIsEncodedOnceAndForgottenWithIt(t *testing.T) {
	shared, message := &answers{}, transcode.Methods()["/workflow.WorkflowService/GetWorkflow"].Answer
	document := workflowOf(sharedFrom)
	first, second := shared.encode(message, document).Bytes, shared.encode(message, document).Bytes
	assert.Same(t, &first[0], &second[0])
	assert.Eventually(t, func() bool {
		runtime.GC()
		for range shared.encodings.Range {
			return false
		}
		return true
	}, time.Minute, time.Millisecond)
}

func TestALargeChangeIsCompressedOnceForThoseWhoAcceptThat(t *testing.T) {
	shared, change := &answers{}, app.WorkflowChange{Type: app.Added, Object: workflowOf(compressedFrom)}
	frameFor := func(accepted string) pieces {
		request := &http.Request{Header: http.Header{"Grpc-Accept-Encoding": {accepted}}}
		answer := transcode.Methods()["/workflow.WorkflowService/WatchWorkflows"].Answer
		frame, err := encodeChange(&call{Call: &web.Call{Request: request}, answer: answer, answers: shared}, change)
		require.NoError(t, err)
		return frame
	}
	plain, compressed := bytes.Join(frameFor("identity"), nil), frameFor("deflate, gzip")[0]
	assert.Same(t, &compressed[0], &frameFor("gzip")[0][0])
	reader, err := gzip.NewReader(bytes.NewReader(compressed[frameHeaderBytes:]))
	require.NoError(t, err)
	message, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, plain[frameHeaderBytes:], message)
	change.Type = app.Deleted
	assert.NotEqual(t, compressed, frameFor("gzip")[0])
}

func TestListsAreBoundedAloneAndTogether(t *testing.T) {
	shared, item := &answers{}, workflowOf(1<<20-100)
	bodies := app.New(app.Config{Memory: memory.NewBudget(1 << 30)}).Service.Bodies
	fill := func(items int) (*gathered, error) {
		page := newPage(shared, bodies)
		for range items {
			if err := page.add(item); err != nil {
				page.memory.Release()
				return nil, err
			}
		}
		return page, nil
	}
	_, err := fill(101)
	assert.ErrorContains(t, err, "the list is over 100 MiB")
	large, err := fill(100)
	require.NoError(t, err)
	_, err = fill(100)
	assert.True(t, app.HasCode(err, app.CodeExhausted))
	assert.ErrorContains(t, err, "too many large requests")
	_, err = fill(4)
	assert.NoError(t, err, "an ordinary list is not shut out")
	large.memory.Release()
	_, err = fill(100)
	assert.NoError(t, err)
}

func TestAFieldThatIsLeftOutIsWarnedAboutOnce(t *testing.T) {
	page := newPage(&answers{}, app.New(app.Config{}).Service.Bodies)
	for range 2 {
		require.NoError(t, page.add(json.RawMessage(`{"status": {"new": 1}}`)))
	}
	warnings := page.W.Header()["Trailer:Warning"]
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "WorkflowStatus.new: is left out")
}
