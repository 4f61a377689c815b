package mover_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/mover"
)

func TestWhatIsMissingIsNamedUnlessItIsOptional(t *testing.T) {
	client := artifacts.Client{Folder: t.TempDir(), Owner: "uid", Scratch: t.TempDir()}
	m := mover.Mover{Client: client}
	for _, name := range []string{"spare", "written", "needed", "later"} {
		m.Artifacts = append(m.Artifacts, events.Artifact{Name: name, Path: name, Optional: name == "spare", Location: events.Location{Folder: &events.Folder{Key: name}}})
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("written", []byte("text"), 0o600))
	require.NoError(t, os.Mkdir("later", 0o700))
	saved, err := m.Save(t.Context(), os.Open)
	require.Len(t, saved, 2)
	assert.Equal(t, []string{"written", "later"}, []string{saved[0].Name, saved[1].Name})
	assert.ErrorContains(t, err, "outputs.artifacts.needed: ")

	t.Chdir(t.TempDir())
	assert.ErrorContains(t, m.Load(t.Context()), "inputs.artifacts.needed: ")
	assert.NoFileExists(t, "spare")
	assert.FileExists(t, "written")

	require.NoError(t, m.Delete(t.Context()))
	assert.ErrorContains(t, m.Load(t.Context()), "inputs.artifacts.written: ")
}
