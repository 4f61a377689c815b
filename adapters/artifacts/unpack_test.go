package artifacts

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

func gzipOf(t *testing.T, plain []byte) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(plain)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.String()
}

func file(name string) tar.Header { return tar.Header{Name: name, Mode: 0o644, Size: 1} }

func symlink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func hardLink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
}

// tarOf gives each file the text "x".
func tarOf(t *testing.T, headers ...tar.Header) string {
	var plain bytes.Buffer
	writer := tar.NewWriter(&plain)
	for _, header := range headers {
		require.NoError(t, writer.WriteHeader(&header))
		_, err := writer.Write([]byte("x")[:header.Size])
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return gzipOf(t, plain.Bytes())
}

func zipOf(t *testing.T, headers ...tar.Header) string {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, header := range headers {
		entry, text := &zip.FileHeader{Name: header.Name}, "x"
		if header.Linkname != "" {
			entry.SetMode(fs.ModeSymlink | 0o777)
			text = header.Linkname
		}
		body, err := writer.CreateHeader(entry)
		require.NoError(t, err)
		_, err = body.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return packed.String()
}

func raw(text string) events.Location { return events.Location{Raw: &events.Raw{Data: text}} }

func TestArchivesOfOtherPrograms(t *testing.T) {
	c := newClient(t)
	comment := tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "by git archive"}}
	for name, test := range map[string]struct {
		archive string
		want    files
	}{
		"several entries":   {tarOf(t, file("a"), file("b/c")), files{"a": "x", "b/c": "x"}},
		"made with a dot":   {tarOf(t, tar.Header{Typeflag: tar.TypeDir, Name: "./"}, file("./a"), file("./b")), files{"a": "x", "b": "x"}},
		"a comment first":   {tarOf(t, comment, file("top/a")), files{"a": "x"}},
		"a hard link":       {tarOf(t, file("top/a"), hardLink("top/b", "top/a")), files{"a": "x", "b": "x"}},
		"a name twice":      {tarOf(t, file("a"), symlink("b", "a"), file("b")), files{"a": "x", "b": "x"}},
		"absolute names":    {tarOf(t, file("/a"), file("/b")), files{"a": "x", "b": "x"}},
		"padding after all": {tarOf(t, file("a")) + string(make([]byte, 512)), files{".": "x"}},
	} {
		assert.Equal(t, test.want, load(t, c, raw(test.archive), nil), name)
	}
}

func TestADamagedArchiveLeavesNothing(t *testing.T) {
	whole := tarOf(t, file("a"), file("b"))
	flipped := []byte(whole)
	flipped[len(flipped)-6] ^= 1
	for _, archive := range []string{whole[:len(whole)-4], whole[:len(whole)/2], string(flipped), "no archive"} {
		parent := t.TempDir()
		assert.Error(t, newClient(t).Load(t.Context(), events.Artifact{Location: raw(archive), Archive: tarred}, filepath.Join(parent, "input")))
		assert.Equal(t, files{"./": ""}, filesAt(t, parent))
	}
}

func TestNoEntryLeavesTheDestination(t *testing.T) {
	parent := files{"private": "text"}.make(t)
	for name, headers := range map[string][]tar.Header{
		"a name that climbs":               {file("a"), file("../private")},
		"a name that climbs later":         {file("a/../../private")},
		"a write through a link":           {symlink("up", ".."), file("up/private")},
		"a write through an absolute link": {symlink("up", parent), file("up/private")},
		"a write by way of two links":      {symlink("here", "."), symlink("b", "here/.."), file("b/private")},
		"nothing but a link":               {symlink("b", "private")},
		"a hard link that climbs":          {file("a"), hardLink("b", "../private")},
		"a hard link through a link":       {symlink("up", ".."), hardLink("b", "up/private")},
	} {
		for archive, packed := range map[*events.Archive]string{tarred: tarOf(t, headers...), zipped: zipOf(t, headers...)} {
			if archive == zipped && strings.HasPrefix(name, "a hard link") {
				continue // A zip has none.
			}
			err := newClient(t).Load(t.Context(), events.Artifact{Location: raw(packed), Archive: archive, Mode: new(0)}, filepath.Join(parent, "input"))
			assert.Regexp(t, "leads out|escapes", err, name)
			require.Equal(t, files{"private": "text"}, filesAt(t, parent), name)
		}
	}
}
