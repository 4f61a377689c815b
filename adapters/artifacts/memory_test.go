//go:build soak

package artifacts

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

// movement is a save or a load that a process of its own makes, so that the memory is that transfer's alone.
type movement struct {
	Saves    bool
	Artifact events.Artifact
	Path     string
	Secrets  map[string]string
	Emulator string
}

const movementVariable = "WAKELINE_TEST_MOVEMENT"

func TestMovement(t *testing.T) {
	if os.Getenv(movementVariable) == "" {
		t.Skip("this is the process that TestAGigabytePassesThroughEachStoreInLittleMemory measures")
	}
	var m movement
	require.NoError(t, json.Unmarshal([]byte(os.Getenv(movementVariable)), &m))
	secretValues = m.Secrets
	t.Setenv("STORAGE_EMULATOR_HOST", m.Emulator)
	if m.Saves {
		require.NoError(t, newClient(t).Save(t.Context(), m.Artifact, m.Path))
	} else {
		require.NoError(t, newClient(t).Load(t.Context(), m.Artifact, m.Path))
	}
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	fmt.Printf("%s", status)
}

func (m movement) peakBytes(t *testing.T) int {
	m.Secrets, m.Emulator = secretValues, os.Getenv("STORAGE_EMULATOR_HOST")
	encoded, err := json.Marshal(m)
	require.NoError(t, err)
	process := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^TestMovement$")
	process.Env = append(os.Environ(), movementVariable+"="+string(encoded))
	output, err := process.CombinedOutput()
	require.NoError(t, err, "%s", output)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(output)[1]))
	require.NoError(t, err)
	return kilobytes << 10
}

// gigabyteIn makes a folder of that many files of random bytes.
func gigabyteIn(t *testing.T, count int64) string {
	folder := t.TempDir()
	for i := range count {
		file, err := os.Create(filepath.Join(folder, fmt.Sprint(i)))
		require.NoError(t, err)
		_, err = io.CopyN(file, rand.Reader, 1<<30/count)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
	return folder
}

func digestOf(t *testing.T, folder string) []byte {
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	digest := sha256.New()
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(folder, entry.Name()))
		require.NoError(t, err)
		_, err = io.Copy(digest, file)
		require.NoError(t, err)
		discard(file)
	}
	return digest.Sum(nil)
}

func TestAGigabytePassesThroughEachStoreInLittleMemory(t *testing.T) {
	for _, test := range []struct {
		name    string
		archive *events.Archive
		files   int64
	}{{"a tar", tarred, 1}, {"a file", none, 1}, {"16 files", none, 16}} {
		t.Run(test.name, func(t *testing.T) {
			source := gigabyteIn(t, test.files)
			want := digestOf(t, source)
			inEachObjectStore(t, func(t *testing.T, c Client, store objectStore) {
				artifact := events.Artifact{Location: store.newBucket(t, nil), Archive: test.archive}
				destination := filepath.Join(t.TempDir(), "input")
				saving := movement{Saves: true, Artifact: artifact, Path: source}.peakBytes(t)
				loading := movement{Artifact: artifact, Path: destination}.peakBytes(t)
				t.Logf("peak resident memory: %d MB to save, %d MB to load", saving/1e6, loading/1e6)
				assert.Less(t, max(saving, loading), 100_000_000)
				assert.True(t, bytes.Equal(want, digestOf(t, destination)))
				require.NoError(t, c.Delete(t.Context(), artifact.Location))
			})
		})
	}
}
