package artifacts

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

func TestWhatIsSavedIsLoaded(t *testing.T) {
	folder := files{"a": "1", "deep/er/b c+%?#é": "2", "empty": ""}
	withMore := files{"a": "1", "link": "->a", "deep/up": "->../a", "dangling": "->nothing", "hollow/": "", "deep/er/hollow/": ""}
	inEachStore(t, func(t *testing.T, c Client, at func(string) events.Location) {
		for name, archive := range map[string]*events.Archive{"default": nil, "tar": tarred, "zip": zipped, "none": none} {
			sources := []files{{".": "text"}, {".": ""}, folder, {"only": "one"}, withMore, {"./": ""}, {"only/": ""}}
			if archive != none {
				sources = append(sources, files{"not\xffutf8": "3"})
			}
			for i, source := range sources {
				location := at(fmt.Sprint(name, "/", i))
				save(t, c, location, archive, source)
				assert.Equal(t, source, load(t, c, location, archive), name)
			}
		}
	})
}

func TestAKeyThatIsNoObjectIsAPrefix(t *testing.T) {
	inEachStore(t, func(t *testing.T, c Client, at func(string) events.Location) {
		save(t, c, at("run/out/"), none, files{"a": "1", "sub/b": "2", "link": "->a"})
		save(t, c, at("run/outer"), none, files{".": "3"})
		for _, key := range []string{"run/out", "run/out/"} {
			assert.Equal(t, files{"a": "1", "sub/b": "2", "link": "->a"}, load(t, c, at(key), nil))
			assert.Equal(t, []string{"run/out/a", "run/out/sub/b"}, list(t, c, at(key)))
			_, _, err := c.Open(t.Context(), at(key))
			assert.ErrorIs(t, err, ErrNotFound)
		}
		assert.Equal(t, files{".": "2"}, load(t, c, at("run/out/sub/b"), none))
		assert.Len(t, list(t, c, at("")), 3)
		assert.Empty(t, list(t, c, at("run/outer")))
	})
}

func TestWhatIsMissingIsErrNotFoundAndNothingElseIs(t *testing.T) {
	inEachStore(t, func(t *testing.T, c Client, at func(string) events.Location) {
		destination := filepath.Join(t.TempDir(), "input")
		assert.ErrorIs(t, c.Load(t.Context(), events.Artifact{Location: at("a/b")}, destination), ErrNotFound)
		assert.NoFileExists(t, destination)
		assert.NoDirExists(t, destination)
		assert.ErrorIs(t, c.Save(t.Context(), events.Artifact{Location: at("a")}, destination), ErrNotFound)
		assert.ErrorContains(t, tryLoad(t, c, at("")), "the key is empty")
		assert.ErrorContains(t, trySave(t, c, at("a/")), "end in a slash")
	})
	bucket := newBucket(t, nil)
	bucket.S3.Bucket = "another"
	err := tryLoad(t, newClient(t), bucket)
	assert.NotErrorIs(t, err, ErrNotFound)
	assert.ErrorContains(t, err, "load s3://another/key at 127.0.0.1")
}

func TestOnlyAGzippedTarIsUnpackedUnasked(t *testing.T) {
	c, source := newClient(t), files{"a": "1"}
	save(t, c, inFolder("tar"), nil, source)
	save(t, c, inFolder("zip"), zipped, source)
	save(t, c, inFolder("gzip"), none, files{".": gzipOf(t, []byte("no tar"))})
	assert.Equal(t, source, load(t, c, inFolder("tar"), nil))
	for key, archive := range map[string]*events.Archive{"tar": none, "zip": nil, "gzip": nil} {
		assert.Equal(t, files{".": stored(t, c, inFolder(key))}, load(t, c, inFolder(key), archive), key)
	}
	assert.Equal(t, files{".": "text"}, load(t, c, events.Location{Raw: &events.Raw{Data: "text"}}, nil))
}

func TestCompressionLevel(t *testing.T) {
	c, source := newClient(t), files{".": strings.Repeat("a", 100_000)}
	level := func(level int) *events.Archive { return &events.Archive{Tar: &events.Tar{CompressionLevel: &level}} }
	save(t, c, inFolder("plain"), level(0), source)
	save(t, c, inFolder("best"), level(9), source)
	assert.Greater(t, len(stored(t, c, inFolder("plain"))), 100_000)
	assert.Less(t, len(stored(t, c, inFolder("best"))), 1000)

	assert.ErrorContains(t, c.Save(t.Context(), events.Artifact{Location: inFolder("best"), Archive: level(10)}, source.make(t)), "compressionLevel")
	assert.Equal(t, source, load(t, c, inFolder("best"), nil), "a save that fails leaves the object as it was")
}

func TestAnExistingFolderIsAddedTo(t *testing.T) {
	c := newClient(t)
	outside := files{"kept": "outside"}.make(t)
	for key, archive := range map[string]*events.Archive{"tar": nil, "none": none} {
		save(t, c, inFolder(key), archive, files{"same": "new", "sub/new": "1", "link/kept": "inside"})
		destination := files{"same": "old", "sub/old": "2", "link": "->" + outside}.make(t)
		before, err := os.Stat(destination)
		require.NoError(t, err)
		require.NoError(t, c.Load(t.Context(), events.Artifact{Location: inFolder(key)}, destination))
		assert.Equal(t, files{"same": "new", "sub/new": "1", "sub/old": "2", "link/kept": "inside"}, filesAt(t, destination))
		after, err := os.Stat(destination)
		require.NoError(t, err)
		assert.True(t, os.SameFile(before, after), "a mount point cannot be replaced")
	}
	assert.Equal(t, files{"kept": "outside"}, filesAt(t, outside))
	assert.ErrorContains(t, c.Load(t.Context(), events.Artifact{Location: inFolder("none/same")}, outside), "is a folder, and the artifact has a file")
}

func TestModes(t *testing.T) {
	c, source := newClient(t), files{"sub/tool": "1", "link": "->sub/tool"}.make(t)
	require.NoError(t, os.Chmod(filepath.Join(source, "sub/tool"), 0o771|fs.ModeSetuid))
	for _, archive := range []*events.Archive{tarred, zipped} {
		artifact := events.Artifact{Location: inFolder("a"), Archive: archive}
		require.NoError(t, c.Save(t.Context(), artifact, source))
		modes := func(mode *int, recurse bool) (found []fs.FileMode) {
			destination := filepath.Join(t.TempDir(), "input")
			artifact.Mode, artifact.RecurseMode = mode, recurse
			require.NoError(t, c.Load(t.Context(), artifact, destination))
			for _, name := range []string{".", "sub/tool"} {
				info, err := os.Stat(filepath.Join(destination, name))
				require.NoError(t, err)
				found = append(found, info.Mode()&^fs.ModeDir)
			}
			return found
		}
		assert.Equal(t, []fs.FileMode{0o700, 0o771}, modes(new(0o700), false))
		assert.Equal(t, []fs.FileMode{0o750, 0o750}, modes(new(0o750), true))
	}
}

func TestASourceThatIsALinkIsFollowed(t *testing.T) {
	c, top := newClient(t), files{"v1/a": "1", "latest": "->v1"}.make(t)
	for key, archive := range map[string]*events.Archive{"tar": nil, "none": none} {
		require.NoError(t, c.Save(t.Context(), events.Artifact{Location: inFolder(key), Archive: archive}, filepath.Join(top, "latest")))
		assert.Equal(t, files{"a": "1"}, load(t, c, inFolder(key), archive))
	}
}

func TestDeleteRemovesOnlyWhatItsOwnerSaved(t *testing.T) {
	inEachStore(t, func(t *testing.T, first Client, at func(string) events.Location) {
		later := first
		later.Owner = "later"
		save(t, first, at("run/out"), none, files{"a": "1", "sub/b": "2", "c": "3"})
		for _, key := range []string{"run/out.tgz", "run/own.tgz", "run/outer"} {
			save(t, first, at(key), nil, files{".": "1"})
		}
		save(t, later, at("run/out/c"), none, files{".": "4"})
		save(t, later, at("run/out.tgz"), nil, files{".": "5"})
		for range 2 {
			for _, key := range []string{"run/out", "run/out.tgz", "run/own.tgz", "never/written"} {
				require.NoError(t, first.Delete(t.Context(), at(key)))
			}
		}
		for _, key := range []string{"", "/", ".", "run/.."} {
			assert.ErrorContains(t, first.Delete(t.Context(), at(key)), "the key is empty")
		}
		first.Owner = ""
		assert.ErrorContains(t, first.Delete(t.Context(), at("run")), "no owner")
		assert.Equal(t, []string{"run/out.tgz", "run/out/c", "run/outer"}, list(t, first, at("run")))
	})
}

func TestTheFolderStoreIsConfined(t *testing.T) {
	c, outside := newClient(t), files{"private": "text"}.make(t)
	save(t, c, inFolder("a"), none, files{".": "1"})
	require.NoError(t, os.Symlink(outside, filepath.Join(c.Folder, "link")))
	for _, key := range []string{"../private", "a/../../private", "link/private", ".wakeline/owners/x"} {
		assert.Error(t, trySave(t, c, inFolder(key)), key)
		err := tryLoad(t, c, inFolder(key))
		assert.Error(t, err, key)
		assert.NotErrorIs(t, err, ErrNotFound, key)
	}
	assert.Equal(t, files{"private": "text"}, filesAt(t, outside))
	assert.Equal(t, []string{"a"}, list(t, c, inFolder("")))
}

func TestDeleteLeavesNoEmptyFolderInTheFolderStore(t *testing.T) {
	c := newClient(t)
	for _, source := range []files{{".": "1"}, {"a": "2", "b/c": "3"}, {".": "4"}} {
		save(t, c, inFolder("run/out"), none, source)
		assert.Equal(t, source, load(t, c, inFolder("run/out"), none))
		require.NoError(t, c.Delete(t.Context(), inFolder("run/out")))
		assert.NoDirExists(t, filepath.Join(c.Folder, "run"))
	}
}
