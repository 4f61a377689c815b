package postgres_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

func twoReplicas(t *testing.T) (first, second *postgres.Peers) {
	url := postgrestest.NewDatabase(t)
	peers := func() *postgres.Peers {
		store, err := postgres.Open(t.Context(), url)
		require.NoError(t, err)
		t.Cleanup(store.Close)
		return store.Peers()
	}
	return peers(), peers()
}

func TestALeaseLastsUntilItExpiresOrIsResigned(t *testing.T) {
	first, second := twoReplicas(t)
	renew := func(peers *postgres.Peers, name string, length time.Duration) []string {
		holders, err := peers.Renew(t.Context(), name, length)
		require.NoError(t, err)
		return holders
	}
	assert.Equal(t, []string{"b"}, renew(first, "b", time.Hour))
	assert.Equal(t, []string{"B", "b"}, renew(second, "B", -time.Second))
	assert.Equal(t, []string{"a", "b"}, renew(second, "a", time.Hour))
	require.NoError(t, first.Resign(t.Context(), "b"))
	assert.Equal(t, []string{"a"}, renew(second, "a", time.Hour))
}

func TestNewsOfStreamsWithTheLongestNamesReachesTheOtherReplica(t *testing.T) {
	first, second := twoReplicas(t)
	heard := make(chan controller.News, 1000)
	go first.Run(t.Context(), func(controller.News) { t.Error("a replica heard its own news") })
	go second.Run(t.Context(), func(news controller.News) { heard <- news })
	news, unheard := controller.News{Due: 5}, map[events.Stream]bool{}
	for range 60 {
		stream := events.Stream{UID: uuid.NewString(), Kind: events.KindClusterTemplate, Namespace: strings.Repeat("n", 63), Name: strings.Repeat("x", 253)}
		news.Changed, unheard[stream] = append(news.Changed, stream), true
	}
	// What is told before the other listens is lost.
	again, giveUp := time.Tick(50*time.Millisecond), time.After(patience)
	for due := events.Shards(0); len(unheard) > 0 || due != news.Due; {
		select {
		case <-again:
			first.Tell(news)
		case part := <-heard:
			due |= part.Due
			for _, stream := range part.Changed {
				delete(unheard, stream)
			}
		case <-giveUp:
			t.Fatalf("%d streams were not heard of", len(unheard))
		}
	}
}
