package local

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// storedArtifacts gives the base names of the files in the default namespace's folder store.
func (m machine) storedArtifacts() (names []string) {
	stores, err := filepath.Glob(filepath.Join(m.dataDir, "*", "artifacts", "default", "[^.]*"))
	require.NoError(m.t, err)
	for _, folder := range stores {
		require.NoError(m.t, filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				names = append(names, entry.Name())
			}
			return err
		}))
	}
	return names
}

func TestArtifactsPassWithNothingSetUp(t *testing.T) {
	m := newMachine(t)
	output := m.run("run", examples+"artifacts.yaml")
	assert.Contains(t, output, "read | Counting: 3 words")
	assert.Contains(t, output, "read | no errata")
	assert.Equal(t, []string{"title.txt"}, m.storedArtifacts(), "pages.tgz was deleted at the workflow's end")
}

const keyOnlyArtifact = `
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  artifactGC: {strategy: OnWorkflowDeletion}
  templates:
  - name: main
    steps:
    - - {name: write, template: write}
    - - {name: read, template: read, arguments: {artifacts: [{name: in, fromExpression: "1 < 2 ? steps.write.outputs.artifacts.out : nil"}]}}
  - name: write
    container: {image: a, command: [sh, -c, "echo text >/tmp/out"]}
    outputs: {artifacts: [{name: out, path: /tmp/out, archive: {zip: {}}, s3: {key: shared/out.zip}}]}
  - name: read
    inputs: {artifacts: [{name: in, path: /a}, {name: again, path: /b, archive: {zip: {}}, s3: {key: shared/out.zip}}]}
    container: {image: a, command: [sh, -c, 'test "$(cat /a)$(cat /b)" = texttext']}`

func TestAKeyOnlyArtifactIsInTheFolderStoreUntilItsWorkflowIsDeleted(t *testing.T) {
	m := startDev(t)
	m.Apply(keyOnlyArtifact)
	status, _ := m.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Equal(t, []string{"out.zip"}, m.storedArtifacts())

	require.NoError(t, m.Delete(t.Context(), workflows, "job"))
	m.Until(workflows, "job", harness.Has[events.ArtifactsDeleted](1))
	assert.Empty(t, m.storedArtifacts())
}

func TestAMissingArtifactEndsItsStepWithTheReason(t *testing.T) {
	m := newMachine(t)
	for manifest, want := range map[string]string{
		strings.Replace(keyOnlyArtifact, ">/tmp/out", "", 1):                     `/tmp/out.*not found`,
		strings.Replace(keyOnlyArtifact, "shared/out.zip", "another/out.zip", 1): `shared/out.zip.*not found`,
	} {
		output, code := m.try(manifest, "run", "-")
		assert.Equal(t, 1, code)
		assert.Regexp(t, want, output)
	}
}
