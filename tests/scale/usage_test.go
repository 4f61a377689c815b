//go:build scale

package scale

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const usageTarget = time.Second

// TestUsageAlone fills only the table that a report reads, with the rows that TestScale gives it.
func TestUsageAlone(t *testing.T) {
	b := startBench(t, t.TempDir(), []string{"usage"}, "usage")
	b.usage(t)
}

// usage times reports of a month, anywhere in the year that the workflows span.
func (b bench) usage(t *testing.T) {
	const month = 30 * 24 * time.Hour
	b.requests = min(b.requests, 20)
	everywhere := b.server.As(b.server.Token, "")
	whole, err := everywhere.Usage(t.Context(), url.Values{"since": {"2000-01-01T00:00:00Z"}, "labelSelector": {"env in (prod,staging)"}})
	require.NoError(t, err)
	stored := one[int](t, b.database, "SELECT count(DISTINCT stream) FROM usage")
	fmt.Printf("usage has %d workflows, with %d steps\n", stored, whole.Total.Steps)
	assert.GreaterOrEqual(t, int(whole.Total.Steps), stored)
	assert.Positive(t, whole.Total.FailedShare)

	for _, query := range []string{
		"?by=namespace", "?by=template", "?by=cron", "?by=label:app", "?by=label:commit", "?by=day", "?by=namespace,day&format=csv",
		"?by=label:app&labelSelector=env=prod", "team-0?by=label:app", "team-39?by=day",
	} {
		p99 := b.measure(t, "a month of usage/"+query, func() string {
			since := time.Now().UTC().Add(-month - time.Duration(b.random.Int64N(int64(11*month))))
			return "usage/" + query + "&since=" + since.Format(time.RFC3339) + "&until=" + since.Add(month).Format(time.RFC3339)
		})
		assert.Less(t, p99, usageTarget, query)
	}
	b.requests = min(b.requests, 3)
	b.measure(t, "the whole year of usage/?by=namespace", func() string { return "usage/?since=2000-01-01T00:00:00Z" })
}
