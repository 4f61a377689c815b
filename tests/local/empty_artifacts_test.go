package local

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

const writesEmptyFolders = `
kind: Workflow
metadata: {name: hollow}
spec:
  entrypoint: main
  templates:
  - name: main
    container: {image: a, command: [sh, -c, "mkdir -p /tmp/none /tmp/some/deep/er; touch /tmp/some/a; ln -s a /tmp/some/b"]}
    outputs:
      artifacts:
      - {name: none, path: /tmp/none, archive: {none: {}}}
      - {name: some, path: /tmp/some, archive: {none: {}}}`

func TestEmptyFoldersAreListedAndCopied(t *testing.T) {
	m := startDev(t)
	m.Apply(writesEmptyFolders)
	m.Finish("hollow")
	const outputs = "/artifact-files/default/workflows/hollow/hollow/outputs/"
	for route, want := range map[string]string{
		"none/":         "<ul></ul>",
		"some/deep/er/": "<ul></ul>",
		"some/":         `<ul><li><a href="./a">a</a></li><li><a href="./deep/">deep/</a></li></ul>`,
	} {
		response, listing := m.Send(http.MethodGet, outputs+route, "", "")
		assert.Equal(t, http.StatusOK, response.Status, route)
		assert.Contains(t, listing, want, route)
	}

	folder := t.TempDir()
	m.run("cp", "hollow", folder, "--path", "{artifactName}", "--artifact-name", "none")
	assert.DirExists(t, filepath.Join(folder, "none"))
	m.run("cp", "hollow", folder, "--path", "{artifactName}")
	assert.DirExists(t, filepath.Join(folder, "some", "deep", "er"))
	assert.FileExists(t, filepath.Join(folder, "some", "a"))
}
