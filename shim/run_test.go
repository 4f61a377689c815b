package shim_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
)

func run(t *testing.T, instructions protocol.Instructions, command ...string) (int, protocol.Report) {
	t.Chdir(t.TempDir())
	instructions.MessagePath, instructions.MessageBytes = filepath.Join(t.TempDir(), "message"), 2048
	code := shim.Run(instructions, command, io.Discard)
	message, err := os.ReadFile(instructions.MessagePath)
	require.NoError(t, err)
	report, err := protocol.ParseMessage(string(message))
	require.NoError(t, err)
	_, err = protocol.ParseMessage(string(message[:len(message)-1]))
	require.Error(t, err, "a message that is cut short must not pass")
	return code, report
}

func TestAFailedStepsOutputsAreReportedToo(t *testing.T) {
	code, report := run(t, protocol.Instructions{CaptureResult: true, Files: []protocol.File{
		{Name: "written", Path: "a"}, {Name: "spare", Path: "b", Default: new("default")}, {Name: "missing", Path: "c"}, {Name: "pipe", Path: "d"},
	}}, "sh", "-c", `printf 'x\0y\n\n' | tee a; echo not this >&2; mkfifo d; exit 3`)
	assert.Equal(t, 3, code)
	assert.Equal(t, protocol.Report{
		Result: new("x\x00y\n"), Parameters: map[string]string{"written": "x\x00y\n", "spare": "default"},
		Problem: "outputs.parameters.missing: open c: no such file or directory",
	}, report)
}

func TestExitCodesAreAShells(t *testing.T) {
	code, report := run(t, protocol.Instructions{CaptureResult: true}, "no-such-program")
	assert.Equal(t, 127, code)
	assert.Contains(t, report.Message, "no-such-program")
	code, _ = run(t, protocol.Instructions{CaptureResult: true}, "sh", "-c", "kill -TERM $$")
	assert.Equal(t, 143, code)
}

func TestALargeResultIsUploadedUntilItIsAccepted(t *testing.T) {
	var received []protocol.Report
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var report protocol.Report
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&report))
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		received = append(received, report)
		if len(received) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	_, report := run(t, protocol.Instructions{CaptureResult: true, UploadURL: server.URL, Token: "token"}, "seq", "1000000")
	assert.Equal(t, protocol.Report{Uploaded: true}, report)
	require.Len(t, received, 2)
	assert.Len(t, *received[1].Result, protocol.MaxResultBytes)
	assert.True(t, strings.HasSuffix(*received[1].Result, "\n999999\n1000000"))
}

func TestOnlyAnUninterruptedSuccessIsAnnouncedAndNoAnswerIsNeeded(t *testing.T) {
	heard := make(chan protocol.Success, 3)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var success protocol.Success
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&success))
		assert.Equal(t, []string{protocol.SuccessRoute, "Bearer token"}, []string{r.URL.Path, r.Header.Get("Authorization")})
		heard <- success
		<-r.Context().Done()
	}))
	defer server.Close()
	instructions := protocol.Instructions{CaptureResult: true, UploadURL: server.URL, Token: "token", Announces: true}
	run(t, instructions, "false")
	code, _ := run(t, instructions, "sh", "-c", "trap 'exit 0' TERM; kill -TERM $PPID; while :; do sleep 0.01; done")
	require.Zero(t, code)
	require.Empty(t, heard)
	for len(heard) == 0 { // A busy machine may take longer to send than the shim waits.
		run(t, instructions, "echo", "done")
	}
	success := <-heard
	assert.Equal(t, protocol.Report{Result: new("done")}.Framed(), success.Message)
	assert.True(t, success.FinishedAt.After(success.StartedAt))
}

func TestWhatCannotBeDeliveredIsAProblemNotATruncation(t *testing.T) {
	_, report := run(t, protocol.Instructions{CaptureResult: true}, "seq", "1000")
	assert.Nil(t, report.Result)
	assert.Contains(t, report.Problem, "--callback-url")
	_, report = run(t, protocol.Instructions{Files: []protocol.File{{Name: "huge", Path: "a"}}}, "truncate", "-s", "1G", "a")
	assert.Empty(t, report.Parameters)
	assert.Contains(t, report.Problem, "4 MiB")
}
