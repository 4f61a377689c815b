package postgres_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
)

func TestALogOfAPurgedWorkflowIsDropped(t *testing.T) {
	store, uid := open(t, postgrestest.NewDatabase(t)), uuid.NewString()
	require.NoError(t, store.SaveLog(t.Context(), uid, "purged-1", "main", nil, []byte("log")))
	_, err := store.SavedLog(t.Context(), uid, "purged-1", "main")
	require.ErrorIs(t, err, controller.ErrNotFound)
}
