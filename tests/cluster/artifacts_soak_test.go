//go:build cluster && soak

package cluster

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const gigabyteArtifact = `
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: write, template: write}
    - - name: read
        template: read
        arguments:
          parameters: [{name: sum, value: "{{steps.write.outputs.result}}"}]
          artifacts: [{name: in, from: "{{steps.write.outputs.artifacts.out}}"}]
  - name: write
    container: {image: "busybox:1", command: [sh, -c, "head -c 1073741824 /dev/urandom >/tmp/out; md5sum </tmp/out"]}
    outputs: {artifacts: [{name: out, path: /tmp/out}]}
  - name: read
    inputs: {parameters: [{name: sum}], artifacts: [{name: in, path: /tmp/in}]}
    container: {image: "busybox:1", command: [sh, -c, 'test "$(md5sum </tmp/in)" = "{{inputs.parameters.sum}}"']}`

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// notePeaks reads the high-water marks of Wakeline's programs in a pod, whose node is this machine.
func notePeaks(podUID string, peaks map[string]int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if cgroup, _ := os.ReadFile(process + "/cgroup"); !strings.Contains(strings.ReplaceAll(string(cgroup), "_", "-"), podUID) {
			continue
		}
		command, _ := os.ReadFile(process + "/cmdline")
		status, _ := os.ReadFile(process + "/status")
		if words, peak := strings.Split(string(command), "\x00"), peakLine.FindSubmatch(status); strings.Contains(words[0], "wakeline") && peak != nil {
			name := filepath.Base(words[0]) + " " + words[1]
			kibibytes, _ := strconv.Atoi(string(peak[1]))
			peaks[name] = max(peaks[name], kibibytes<<10)
		}
	}
}

func TestAGigabytePassesBetweenStepsInLittleMemory(t *testing.T) {
	f := setUp(t)
	f.withRepository()
	f.Apply(gigabyteArtifact)
	peaks, began := map[string]int{}, time.Now()
	harness.Eventually(t, "the workflow has ended", func() bool {
		for _, pod := range f.pods("job") {
			notePeaks(string(pod.UID), peaks)
		}
		return f.Status("job").FinishedAt.Time != time.Time{}
	})
	status := f.Status("job")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	t.Logf("took %s; peak bytes resident: %v", time.Since(began).Round(time.Second), peaks)
	require.GreaterOrEqual(t, len(peaks), 2, "both the save and the load were seen")
	for program, peak := range peaks {
		assert.Less(t, peak, 100_000_000, program)
	}
}

// TestArtifactSpeed only reports its times.
func TestArtifactSpeed(t *testing.T) {
	b, large, small := newTestBucket(t), filepath.Join(t.TempDir(), "large"), t.TempDir()
	file, err := os.Create(large)
	require.NoError(t, err)
	_, err = io.CopyN(file, rand.Reader, 1<<30)
	require.NoError(t, err)
	require.NoError(t, file.Close())
	for i := range 10_000 {
		require.NoError(t, os.WriteFile(filepath.Join(small, fmt.Sprint(i)), []byte(strings.Repeat(rand.Text(), 40)), 0o600))
	}
	for what, source := range map[string]string{"1 GiB": large, "10,000 files": small} {
		for how, archive := range map[string]*events.Archive{"tar": nil, "none": unpacked} {
			artifact, destination, began := events.Artifact{Location: b.at(rand.Text()), Archive: archive}, filepath.Join(t.TempDir(), "in"), time.Now()
			require.NoError(t, b.Save(t.Context(), artifact, source))
			saved := time.Now()
			require.NoError(t, b.Load(t.Context(), artifact, destination))
			t.Logf("%s, %s: saved in %.1f s, loaded in %.1f s", what, how, saved.Sub(began).Seconds(), time.Since(saved).Seconds())
			require.NoError(t, os.RemoveAll(destination))
			require.NoError(t, b.Delete(t.Context(), artifact.Location))
		}
	}
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	t.Logf("%s", peakLine.Find(status))
}
