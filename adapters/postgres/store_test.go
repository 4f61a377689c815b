package postgres_test

import (
	"os"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestMain(m *testing.M) { os.Exit(postgrestest.Main(m)) }

func open(t *testing.T, url string) *postgres.Store {
	store, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return store
}

func opening(store *postgres.Store, name string, event events.Event) controller.Change {
	stream := events.Stream{UID: uuid.NewString(), Kind: events.KindWorkflow, Namespace: "team", Name: name}
	return controller.Change{
		Stream: stream, Records: []events.Record{{Version: 1, Time: store.Now(), Actor: "test", Event: event}},
		Listing: projections.Listing{Stream: stream, Version: 1, Live: true, Phase: events.Pending, CreatedAt: store.Now()},
	}
}

func TestPostgresKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) controller.Store { return open(t, postgrestest.NewDatabase(t)) })
}

func TestPostgresKeepsTheContractOfLevels(t *testing.T) {
	storetest.RunLevels(t, func(t *testing.T) storetest.Join {
		url := postgrestest.NewDatabase(t)
		return func(format events.Format) (controller.Store, controller.Peers, error) {
			store, err := postgres.OpenAs(t.Context(), url, format)
			if err != nil {
				return nil, nil, err
			}
			t.Cleanup(store.Close)
			return store, store.Peers(), nil
		}
	})
}

func TestReplicasThatStartTogetherMigrateOnce(t *testing.T) {
	url, installations := postgrestest.NewDatabase(t), make([]string, 5)
	var replicas sync.WaitGroup
	for i := range installations {
		replicas.Go(func() {
			if store, err := postgres.Open(t.Context(), url); assert.NoError(t, err) {
				installations[i] = store.Installation
				store.Close()
			}
		})
	}
	replicas.Wait()
	for _, installation := range installations {
		assert.Equal(t, open(t, url).Installation, installation)
	}
}

func TestASchemaOfANewerReleaseIsRefused(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	open(t, url)
	postgrestest.Exec(t, url, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")
	_, err := postgres.Open(t.Context(), url)
	require.ErrorContains(t, err, "from a newer release")
}

func TestAPayloadWithNULIsReadableWithPlainSQL(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	require.NoError(t, store.Append(t.Context(), opening(store, "a", events.PodWaiting{Node: "a", Reason: "x\x00y"})))

	connection, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	var node, reason string
	require.NoError(t, connection.QueryRow(t.Context(), "SELECT payload->>'node', payload::jsonb->>'reason' FROM events").Scan(&node, &reason))
	assert.Equal(t, []string{"a", "x␀0y"}, []string{node, reason})
	require.NoError(t, connection.Close(t.Context()))
}

func TestAChangeThatPostgresRefusesFailsAlone(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	var writers sync.WaitGroup
	for i := range 60 {
		writers.Go(func() {
			change := opening(store, uuid.NewString(), events.PDBDeleted{})
			if i%10 == 0 {
				change.Records[0].Actor = "\x00"
			}
			err := store.Append(t.Context(), change)
			assert.Equal(t, i%10 == 0, err != nil, "writer %d: %v", i, err)
		})
	}
	writers.Wait()
}
