package postgres_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

func TestTheFirstSavedLogStays(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	change := opening(store, "a", events.PDBDeleted{})
	require.NoError(t, store.Append(t.Context(), change))
	uid := change.Stream.UID

	require.NoError(t, store.SaveLog(t.Context(), uid, "a-1", "main", []byte("first\x00")))
	require.NoError(t, store.SaveLog(t.Context(), uid, "a-1", "main", []byte("second")))
	saved, err := store.SavedLog(t.Context(), uid, "a-1", "main")
	require.NoError(t, err)
	assert.Equal(t, "first\x00", string(saved))

	_, err = store.SavedLog(t.Context(), uid, "a-1", "sidecar")
	require.ErrorIs(t, err, controller.ErrNotFound)
	require.NoError(t, store.SaveLog(t.Context(), uuid.NewString(), "purged-1", "main", nil))
}
