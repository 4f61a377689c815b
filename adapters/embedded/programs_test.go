package embedded

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheVersionThatMadeTheDataIsChosen(t *testing.T) {
	data, available := t.TempDir(), []installation{{"new", 17}, {"old", 15}}
	chosen, err := choose(available, data)
	require.NoError(t, err)
	assert.Equal(t, "new", chosen.folder)

	require.NoError(t, os.WriteFile(filepath.Join(data, "PG_VERSION"), []byte("15\n"), 0o600))
	chosen, err = choose(available, data)
	require.NoError(t, err)
	assert.Equal(t, "old", chosen.folder)

	_, err = choose(available[:1], data)
	require.ErrorContains(t, err, "made by PostgreSQL 15, and this machine has 17")
	_, err = choose(nil, data)
	require.ErrorContains(t, err, "apt-get install postgresql")
}
