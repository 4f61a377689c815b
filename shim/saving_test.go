package shim_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
)

// startSaver gives what the saver has read of each path, once it has ended.
func startSaver(t *testing.T, instructions protocol.Instructions, paths ...string) (ended func() map[string]string) {
	instructions.MessagePath, instructions.MessageBytes = "saver.message", 2048
	read, done := map[string]string{}, make(chan error, 1)
	store := func(open shim.Opener) (saved []shim.Saved, problem error) {
		for _, path := range paths {
			file, err := open(path)
			if errors.Is(err, fs.ErrNotExist) {
				problem = errors.New(path + " is missing")
				continue
			}
			content, err := io.ReadAll(file)
			assert.NoError(t, errors.Join(err, file.Close()))
			read[path], saved = string(content), append(saved, shim.Saved{Name: path, Checksum: sumOf(path)})
		}
		return saved, problem
	}
	go func() { done <- shim.Save(instructions, store) }()
	return func() map[string]string {
		require.NoError(t, <-done)
		return read
	}
}

func sumOf(name string) *protocol.Checksum {
	sum := sha256.Sum256([]byte(name))
	return &protocol.Checksum{Size: int64(len(name)), SHA256: sum[:]}
}

func reportIn(t *testing.T, path string) protocol.Report {
	message, err := os.ReadFile(path)
	require.NoError(t, err)
	report, err := protocol.ParseMessage(string(message))
	require.NoError(t, err)
	return report
}

func TestTheSaverReadsWhatAFailedStepOpensForIt(t *testing.T) {
	t.Chdir(t.TempDir())
	instructions := protocol.Instructions{LogPath: "log", MessagePath: "message", MessageBytes: 2048, Saving: &protocol.Saving{Socket: "socket"}}
	ended := startSaver(t, instructions, "out", "absent", "log")
	assert.Equal(t, 1, shim.Run(instructions, []string{"sh", "-c", "echo out; echo error >&2; printf made >out; exit 1"}, io.Discard))
	read := ended()
	assert.Equal(t, "made", read["out"])
	assert.Contains(t, []string{"out\nerror\n", "error\nout\n"}, read["log"])
	assert.Equal(t, protocol.Report{
		Artifacts: []string{"out", "log"}, Checksums: []*protocol.Checksum{sumOf("out"), sumOf("log")}, Problem: "absent is missing",
	}, reportIn(t, "message"))
	assert.NoFileExists(t, "saver.message")
}

func TestTheSaverReportsWhatIsOnVolumesIfTheStepIsKilled(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, file := range []string{"mounted", "of-the-image"} {
		require.NoError(t, os.WriteFile(file, []byte(file), 0o600))
	}
	ended := startSaver(t, protocol.Instructions{
		Saving: &protocol.Saving{Socket: "socket", OnVolumes: map[string]string{"declared": "mounted"}},
		Files:  []protocol.File{{Name: "kept", Path: "declared"}, {Name: "gone", Path: "of-the-image", Default: new("default")}},
	}, "declared", "of-the-image")
	require.Eventually(t, func() bool {
		step, err := net.Dial("unix", "socket")
		return err == nil && step.Close() == nil
	}, time.Minute, time.Millisecond)
	assert.Equal(t, map[string]string{"declared": "mounted"}, ended())
	assert.Equal(t, protocol.Report{
		Parameters: map[string]string{"kept": "mounted", "gone": "default"}, Artifacts: []string{"declared"}, Problem: "of-the-image is missing",
		Checksums: []*protocol.Checksum{sumOf("declared")},
	}, reportIn(t, "saver.message"))
}

func TestTheSaverStaysForAStepThatIsRestarted(t *testing.T) {
	t.Chdir(t.TempDir())
	instructions := protocol.Instructions{MessagePath: "message", MessageBytes: 2048, Saving: &protocol.Saving{Socket: "socket", Restarts: true}}
	ended := startSaver(t, instructions, "out")
	assert.Equal(t, 1, shim.Run(instructions, []string{"sh", "-c", "printf first >out; exit 1"}, io.Discard))
	assert.Zero(t, shim.Run(instructions, []string{"sh", "-c", "printf second >out"}, io.Discard))
	assert.Equal(t, "second", ended()["out"])
}

func TestChecksumsThatDoNotFitAreUploadedAndNeverFailAStep(t *testing.T) {
	t.Chdir(t.TempDir())
	var names []string
	var sums []*protocol.Checksum
	for i := range 60 {
		name := fmt.Sprint("part-", i)
		require.NoError(t, os.WriteFile(name, nil, 0o600))
		names, sums = append(names, name), append(sums, sumOf(name))
	}
	uploads := make(chan protocol.Report, 1)
	wakeline := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var report protocol.Report
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&report))
		uploads <- report
	}))
	defer wakeline.Close()
	for _, url := range []string{"", wakeline.URL} {
		instructions := protocol.Instructions{MessagePath: "message", MessageBytes: 2048, UploadURL: url, Saving: &protocol.Saving{Socket: "socket"}}
		ended := startSaver(t, instructions, names...)
		assert.Zero(t, shim.Run(instructions, []string{"true"}, io.Discard))
		ended()
		report := reportIn(t, "message")
		require.Greater(t, len(report.Checksums), 10)
		require.Less(t, len(report.Checksums), len(sums))
		assert.Equal(t, protocol.Report{Artifacts: names, Checksums: sums[:len(report.Checksums)]}, report)
	}
	assert.Equal(t, protocol.Report{Artifacts: names, Checksums: sums}, <-uploads)
}
