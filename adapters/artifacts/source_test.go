//go:build linux

package artifacts

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

func descriptorLink(t *testing.T, name string) string {
	file, err := os.Open(name)
	require.NoError(t, err)
	t.Cleanup(func() { discard(file) })
	return fmt.Sprint("/proc/self/fd/", file.Fd())
}

func TestASourceMayBeADescriptor(t *testing.T) {
	c, folder := newClient(t), files{"sub/a": "1"}
	// The link of a removed file names nothing here, like one from another mount namespace.
	removed := files{".": "text"}.make(t)
	toFile, toFolder := descriptorLink(t, removed), descriptorLink(t, folder.make(t))
	require.NoError(t, os.Remove(removed))
	for key, archive := range everyArchive {
		for link, want := range map[string]files{toFile: {".": "text"}, toFolder: folder} {
			artifact := events.Artifact{Path: "/tmp/out", Location: inFolder(key + link), Archive: archive}
			require.NoError(t, c.Save(t.Context(), artifact, link))
			assert.Equal(t, want, load(t, c, artifact.Location, archive), key)
		}
	}
}

func TestAnArchivesTopEntryIsNamedAfterThePath(t *testing.T) {
	c, source := newClient(t), files{"a": "1"}.make(t)
	for path, want := range map[string]string{"/tmp/out/": "out/", "out": "out/", ".": "artifact/", "/": "artifact/"} {
		require.NoError(t, c.Save(t.Context(), events.Artifact{Path: path, Location: inFolder("a"), Archive: zipped}, source))
		packed := strings.NewReader(stored(t, c, inFolder("a")))
		archive, err := zip.NewReader(packed, packed.Size())
		require.NoError(t, err)
		assert.Equal(t, want, archive.File[0].Name, path)
	}
}

// asNobody makes this thread's file access that of a user who is not root. The thread ends with the test.
func asNobody(t *testing.T) {
	if os.Getuid() != 0 {
		return
	}
	runtime.LockOSThread()
	require.NoError(t, syscall.Setfsuid(65534))
	t.Cleanup(func() { require.NoError(t, syscall.Setfsuid(0)) })
}

func TestOnlyAnUnreadableLostAndFoundIsPassedOver(t *testing.T) {
	for shut, fails := range map[string]bool{"lost+found": false, "disk/lost+found": false, "disk": true, "result": true} {
		t.Run(shut, func(t *testing.T) {
			top := files{"result": "1", "lost+found/": "", "disk/lost+found/": ""}.make(t)
			from, err := openSource(top, "/out")
			require.NoError(t, err)
			defer discard(from)
			require.NoError(t, os.Chmod(filepath.Join(top, shut), 0))
			t.Cleanup(func() { require.NoError(t, os.Chmod(filepath.Join(top, shut), 0o755)) })
			asNobody(t)
			err = packTar(io.Discard, from, nil)
			if fails {
				assert.ErrorIs(t, err, fs.ErrPermission)
				assert.ErrorContains(t, err, shut)
			} else {
				assert.NoError(t, err)
			}
		})
	}
}
