package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/events"
)

func TestEachNamespaceInUseIsGivenOnce(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	for name, namespace := range map[string]string{"a": "two", "b": "one", "c": "two"} {
		change := opening(store, name, events.PDBDeleted{})
		change.Stream.Namespace, change.Listing.Stream.Namespace = namespace, namespace
		require.NoError(t, store.Append(t.Context(), change))
	}
	names, err := store.NamespacesInUse(t.Context(), 10)
	require.NoError(t, err)
	assert.Equal(t, []string{"one", "two"}, names)
}
