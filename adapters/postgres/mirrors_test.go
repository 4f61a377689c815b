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

func TestAMirrorIsWrittenOnlyAsItWasRead(t *testing.T) {
	store, ctx := open(t, postgrestest.NewDatabase(t)), t.Context()
	unsaved := controller.Mirror{Stream: events.Stream{UID: uuid.NewString(), Kind: events.KindWorkflow, Namespace: "a", Name: "job"}}
	first, err := unsaved, error(nil)
	first.Revision, err = store.SaveMirror(ctx, unsaved)
	require.NoError(t, err)
	second := first
	second.Object, second.Agreed.Shutdown = "object", "any\x00text"
	second.Revision, err = store.SaveMirror(ctx, second)
	require.NoError(t, err)

	namesake := second
	namesake.Stream.UID = uuid.NewString()
	for _, stale := range []controller.Mirror{unsaved, first, namesake} {
		_, err := store.SaveMirror(ctx, stale)
		require.ErrorIs(t, err, controller.ErrConflict)
		require.NoError(t, store.DropMirror(ctx, stale))
	}
	all, err := store.Mirrors(ctx, events.KindWorkflow)
	require.NoError(t, err)
	assert.Equal(t, []controller.Mirror{second}, all)

	require.NoError(t, store.DropMirror(ctx, second))
	none, err := store.Mirror(ctx, events.KindWorkflow, "a", "job")
	require.NoError(t, err)
	assert.Zero(t, none)
}
