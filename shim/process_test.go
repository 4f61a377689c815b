package shim_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
)

func TestAShellsChildGetsSIGTERMAndMayFinish(t *testing.T) {
	const child = `trap 'sleep 0.2; echo written >checkpoint; exit' TERM; kill -TERM $0; while :; do sleep 0.01; done`
	files := []protocol.File{{Name: "checkpoint", Path: "checkpoint"}}
	code, report := run(t, protocol.Instructions{Files: files}, "sh", "-c", `sh -c "$0" $PPID; echo not reached`, child)
	assert.Equal(t, 143, code)
	assert.Equal(t, protocol.Report{Interrupted: true, Parameters: map[string]string{"checkpoint": "written"}}, report)
}

func TestACommandThatIgnoresSIGTERMIsKilledInTimeToReport(t *testing.T) {
	code, report := run(t, protocol.Instructions{GraceSeconds: 1, CaptureResult: true}, "sh", "-c", `trap '' TERM; echo begun; kill -TERM $PPID; sleep 600`)
	assert.Equal(t, 137, code)
	assert.Equal(t, protocol.Report{Interrupted: true, Result: new("begun")}, report)
}

func TestAnExitOnAnyStopSignalProvesNothing(t *testing.T) {
	for _, name := range []string{"TERM", "INT", "USR1"} {
		code, report := run(t, protocol.Instructions{GraceSeconds: 600}, "sh", "-c", `trap 'exit 0' $0; kill -$0 $PPID; while :; do sleep 0.01; done`, name)
		assert.Equal(t, []any{0, true}, []any{code, report.Interrupted}, name)
	}
}

func TestAStepWithNothingToReportKeepsItsOwnMessage(t *testing.T) {
	t.Chdir(t.TempDir())
	instructions := protocol.Instructions{MessagePath: "message", MessageBytes: 2048, Folder: "ctr/main", ProgressPath: "progress"}
	assert.Equal(t, 3, shim.Run(instructions, []string{"sh", "-c", "printf own >message; exit 3"}, io.Discard))
	for file, want := range map[string]string{"message": "own", "ctr/main/exitcode": "3"} {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
	}
}

func TestTheEndOfTheLogStandsInForAMessage(t *testing.T) {
	instructions := protocol.Instructions{LogAsMessage: true, Files: []protocol.File{{Name: "a", Path: "a"}}}
	_, report := run(t, instructions, "sh", "-c", `seq 100 >a; seq -f '%0100g' 500 >&2; echo the lock is busy >&2; exit 1`)
	assert.True(t, strings.HasSuffix(report.Message, "500\nthe lock is busy"), report.Message)
	assert.Greater(t, len(report.Message), 1000)
	assert.True(t, strings.HasSuffix(report.Parameters["a"], "100"), "the outputs go first")

	_, report = run(t, instructions, "sh", "-c", `touch a; echo fine`)
	assert.Empty(t, report.Message)
}

func TestDebugPausesWaitForTheirFiles(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("ARGO_DEBUG_PAUSE_BEFORE", "true")
	t.Setenv("ARGO_DEBUG_PAUSE_AFTER", "true")
	require.NoError(t, syscall.Mkfifo(filepath.Join(folder, "ran"), 0o600))
	var person sync.WaitGroup
	person.Go(func() {
		assert.NoError(t, os.WriteFile(filepath.Join(folder, "before"), nil, 0o600))
		_, err := os.ReadFile(filepath.Join(folder, "ran"))
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(filepath.Join(folder, "mended"), []byte("by hand"), 0o600))
		assert.NoError(t, os.WriteFile(filepath.Join(folder, "after"), nil, 0o600))
	})
	instructions := protocol.Instructions{Folder: folder, Files: []protocol.File{{Name: "out", Path: filepath.Join(folder, "mended")}}}
	code, report := run(t, instructions, "sh", "-c", `test -e "$0/before" && echo >"$0/ran"`, folder)
	person.Wait()
	assert.Equal(t, []any{0, "by hand"}, []any{code, report.Parameters["out"]})
}

func TestACapturedStepStillHasItsTerminal(t *testing.T) {
	master, terminal, err := pty.Open()
	require.NoError(t, err)
	stdin := os.Stdin
	os.Stdin = terminal
	t.Cleanup(func() {
		os.Stdin = stdin
		assert.NoError(t, master.Close())
	})
	_, err = master.WriteString("typed\n")
	require.NoError(t, err)
	code, report := run(t, protocol.Instructions{CaptureResult: true}, "sh", "-ec", `test -t 0; test -t 1; : </dev/tty; read -r line; echo "$line:"; echo done`)
	assert.Zero(t, code)
	assert.True(t, strings.HasSuffix(*report.Result, "typed:\ndone"), "%q", *report.Result)
}

func TestAnUndeliverableReportObeysAStop(t *testing.T) {
	var stop sync.Once
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		stop.Do(func() { assert.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM)) })
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	code, report := run(t, protocol.Instructions{CaptureResult: true, UploadURL: server.URL + "/pod"}, "seq", "1000")
	assert.Zero(t, code)
	assert.Regexp(t, "stopped before it could send them: .*502", report.Problem)
}

func TestALargeArgumentIsThereBeforeTheCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	var printed bytes.Buffer
	assert.Zero(t, shim.Run(protocol.Instructions{LargeArguments: map[string]string{"argument": "large"}}, []string{"cat", "argument"}, &printed))
	assert.Equal(t, "large", printed.String())
}
