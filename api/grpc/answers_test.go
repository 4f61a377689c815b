package grpc

import (
	"encoding/json"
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
)

func workflowOf(size int) json.RawMessage {
	return json.RawMessage(`{"status": {"message": "` + strings.Repeat("a", size) + `"}}`)
}

func listCall(shared *answers) *call {
	list := transcode.Methods()["/workflow.WorkflowService/ListWorkflows"].Answer
	return &call{Call: &web.Call{W: httptest.NewRecorder()}, answer: list, answers: shared}
}

func TestADocumentIsEncodedOnceAndForgottenWithIt(t *testing.T) {
	shared, message := newAnswers(), transcode.Methods()["/workflow.WorkflowService/GetWorkflow"].Answer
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

func TestListsAreBoundedAloneAndTogether(t *testing.T) {
	shared, item := newAnswers(), workflowOf(1<<20-100)
	fill := func(items int) error {
		page := &gathered{call: listCall(shared)}
		for range items {
			if err := page.add(item); err != nil {
				return err
			}
		}
		return nil
	}
	assert.ErrorContains(t, fill(101), "the list is over 100 MiB")
	require.NoError(t, fill(100))
	err := fill(100)
	assert.True(t, app.HasCode(err, app.CodeExhausted))
	assert.ErrorContains(t, err, "too many large lists")
	assert.NoError(t, fill(4), "an ordinary list is never shut out")
}

func TestAFieldThatIsLeftOutIsWarnedAboutOnce(t *testing.T) {
	page := &gathered{call: listCall(newAnswers())}
	for range 2 {
		require.NoError(t, page.add(json.RawMessage(`{"status": {"new": 1}}`)))
	}
	warnings := page.W.Header()["Trailer:Warning"]
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "WorkflowStatus.new: is left out")
}
