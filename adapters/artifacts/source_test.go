package artifacts

import (
	"archive/zip"
	"fmt"
	"os"
	"strings"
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
	for key, archive := range map[string]*events.Archive{"tar": nil, "zip": zipped, "none": none} {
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
