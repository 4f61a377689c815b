package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestAnErrorNamesItsQuery(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store, ctx := open(t, url), t.Context()
	run := removed(t, store, "etl")
	_, err := connect(t, url).Exec(ctx, "ALTER TABLE events RENAME TO gone; ALTER TABLE listings RENAME TO lost")
	require.NoError(t, err)

	_, err = store.Events(ctx, run.UID, 0, 0)
	assert.ErrorContains(t, err, `query Events: ERROR: relation "events" does not exist`)
	_, err = store.Get(ctx, run.UID, false)
	assert.ErrorContains(t, err, "query GetListing: ")
	_, err = store.Audit(ctx, projections.AuditQuery{Limit: 1})
	assert.ErrorContains(t, err, "query AuditHorizon: ")
	_, err = store.List(ctx, projections.Query{Kind: events.KindWorkflow})
	assert.ErrorContains(t, err, "query ListListings: ")
	assert.ErrorContains(t, store.Append(ctx, run.change(events.PDBDeleted{})), "query Append: ")
}
