package postgres_test

import (
	"database/sql"
	"testing"

	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/migrations"
	"github.com/wakeline/wakeline/projections"
)

func TestADatabaseOfTheFirstReleaseOpensWhole(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	database, err := sql.Open("pgx", url)
	require.NoError(t, err)
	provider, err := goose.NewProvider(goose.DialectPostgres, database, migrations.Files)
	require.NoError(t, err)
	_, err = provider.UpTo(t.Context(), 1)
	require.NoError(t, err)
	require.NoError(t, provider.Close())
	client(t, "psql", url, "--set=ON_ERROR_STOP=1", "--file=testdata/release-1.sql")
	// As after an earlier restore, which set the transaction ids back.
	postgrestest.Exec(t, url, "UPDATE events SET transaction_id = '90000000' WHERE version = 1")
	const everything = "SELECT count(*), md5(string_agg(concat(stream, version, time, schema_version, type, actor, payload), '' ORDER BY stream, version)) FROM events"
	var count, countAfter int
	var before, after string
	connection := connect(t, url)
	require.NoError(t, connection.QueryRow(t.Context(), everything).Scan(&count, &before))

	store := open(t, url)
	require.NoError(t, connection.QueryRow(t.Context(), everything).Scan(&countAfter, &after))
	assert.Equal(t, before, after)
	requireSound(t, store)
	entries, cursor := follow(t, store, projections.AuditQuery{Limit: 20}, count)
	assert.Len(t, entries, count)

	selector, err := labels.ParseToRequirements("team=data")
	require.NoError(t, err)
	found, err := store.List(t.Context(), projections.Query{Kind: events.KindWorkflow, Labels: selector})
	require.NoError(t, err)
	require.Equal(t, []string{"labelled"}, names(found))
	continued := &story{Stream: found[0].Stream, t: t, store: store, actor: "admin"}
	continued.history, err = store.Events(t.Context(), continued.UID, 0, 0)
	require.NoError(t, err)
	continued.add(events.WorkflowDeleted{})
	later, _ := follow(t, store, projections.AuditQuery{After: cursor}, 1)
	assert.Equal(t, "WorkflowDeleted", later[0].Type)
	requireSound(t, store)
}
