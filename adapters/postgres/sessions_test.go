package postgres_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
)

func TestASignOutIsKeptForAsLongAsItIsNeeded(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	require.NoError(t, store.EndSession(t.Context(), "expired", store.Now().Add(-time.Hour)))
	for _, id := range []string{"first", "first", "second"} {
		require.NoError(t, store.EndSession(t.Context(), id, store.Now().Add(time.Hour)))
	}
	for id, want := range map[string]bool{"first": true, "second": true, "expired": false, "open": false} {
		ended, err := store.SessionEnded(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, want, ended, id)
	}
}
