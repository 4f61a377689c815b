package artifacts

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

var everyArchive = map[string]*events.Archive{"tar": nil, "zip": zipped, "none": none}

func TestLinksThatLeadOutArriveAndAreNotFollowed(t *testing.T) {
	outside := files{"private": "text"}.make(t)
	private := filepath.Join(outside, "private")
	source := files{"bin/python": "->" + private, "lib": "->" + outside, "up": "->../..", "loop": "->loop"}
	inEachStore(t, func(t *testing.T, c Client, at func(string) events.Location) {
		for key, archive := range everyArchive {
			save(t, c, at(key), archive, source)
			artifact := events.Artifact{Location: at(key), Archive: archive, Mode: new(0o777), RecurseMode: true}
			destination := filepath.Join(t.TempDir(), "input")
			for range 2 {
				require.NoError(t, c.Load(t.Context(), artifact, destination))
				assert.Equal(t, source, filesAt(t, destination), key)
			}
		}
	})
	info, err := os.Stat(private)
	require.NoError(t, err)
	assert.Zero(t, info.Mode()&fs.FileMode(0o111))
}

func TestAnInputIsNotWrittenThroughAnEarlierInputsLink(t *testing.T) {
	c, outside := newClient(t), files{"private": "text"}.make(t)
	first := files{"out": "->" + outside, "replaced": "->" + outside, "in": "->sub", "sub/a": "1"}.make(t)
	save(t, c, inFolder("second"), nil, files{"private": "new"})
	loadAt := func(name string) error {
		return c.Load(t.Context(), events.Artifact{Location: inFolder("second")}, filepath.Join(first, name), first)
	}
	assert.ErrorContains(t, loadAt("out/deeper"), "leads out of the input")
	assert.NoError(t, loadAt("replaced"))
	assert.NoError(t, loadAt("in"))
	assert.Equal(t, files{"private": "text"}, filesAt(t, outside))
	assert.Equal(t, files{
		"out": "->" + outside, "replaced/private": "new", "in": "->sub", "sub/a": "1", "sub/private": "new",
	}, filesAt(t, first))
}

func TestALinkOfAnEarlierSaveGivesWayToAFolder(t *testing.T) {
	outside := files{"private": "text"}.make(t)
	inEachStore(t, func(t *testing.T, c Client, at func(string) events.Location) {
		save(t, c, at("out"), none, files{"a": "->" + outside})
		save(t, c, at("out"), none, files{"a/private": "new"})
		assert.Equal(t, files{"a/private": "new"}, load(t, c, at("out"), none))
	})
	assert.Equal(t, files{"private": "text"}, filesAt(t, outside))
}

func TestUnarchivedLinksAndEmptyFoldersAreNoFilesAndAreDeleted(t *testing.T) {
	inEachStore(t, func(t *testing.T, c Client, at func(string) events.Location) {
		save(t, c, at("out"), none, files{"a": "1", "deep/hollow/": "", "bin/python": "->/usr/bin/python3"})
		assert.Equal(t, []string{"out/a"}, list(t, c, at("out")))
		keys, err := c.Browse(t.Context(), at("out"))
		require.NoError(t, err)
		assert.Equal(t, []string{"out/a", "out/bin/", "out/deep/hollow/"}, keys)
		assert.Equal(t, files{"./": ""}, load(t, c, at("out/deep/hollow"), none))

		require.NoError(t, c.Delete(t.Context(), at("out")))
		assert.ErrorIs(t, tryLoad(t, c, at("out")), ErrNotFound)
	})
}
