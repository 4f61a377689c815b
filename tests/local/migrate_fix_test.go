package local

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

const formerCron = `kind: CronWorkflow
metadata: {name: old}
spec:
  schedule: "@every 1s" # often
  workflowSpec: {entrypoint: main, synchronization: {mutex: {name: m}}, templates: [{name: main, suspend: {duration: "0"}}]}
`

func TestArgo3sCronRunsAndTakesItsMutex(t *testing.T) {
	m := startDev(t)
	said, code := m.try(formerCron, "cron", "create", "-")
	require.Zero(t, code, said)
	assert.Contains(t, said, "spec.schedule: is an earlier Argo's spelling")
	grant := m.audited("1", "--type", "ClaimGranted", "--kind", string(events.KindLock))
	assert.Equal(t, "Mutex/m", grant[0].Name)
}

func TestMigrateFixRewritesFilesInPlace(t *testing.T) {
	m, folder := newMachine(t), folderOf(t, map[string]string{"real/cron.yaml": formerCron, "other.yaml": "{{{"})
	path, link := filepath.Join(folder, "real", "cron.yaml"), filepath.Join(folder, "link.yaml")
	require.NoError(t, os.Chmod(path, 0o640))
	require.NoError(t, os.Symlink(path, link))
	filtered, _ := m.try(formerCron, "migrate", "fix", "-")

	said, code := m.try("", "migrate", "fix", "--dry-run", folder)
	assert.Equal(t, 2, code, said)
	assert.Contains(t, m.run("migrate", "fix", folder), "Fields fixed: 2. Files rewritten: 1. Fields left: 0.")
	assert.Contains(t, m.run("migrate", "fix", "--dry-run", folder), "Fields fixed: 0.")

	fixed, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(fixed), "  schedules:\n    - \"@every 1s\" # often\n")
	assert.Contains(t, filtered, string(fixed))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
	_, err = os.Readlink(link)
	assert.NoError(t, err)
}
