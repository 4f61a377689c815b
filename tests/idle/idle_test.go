//go:build scale

package idle

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

var (
	workflows = flag.Int("workflows", 100_000, "how many workflows wait")
	window    = flag.Duration("window", 90*time.Second, "how long they are measured for")
)

const (
	mostOfACore    = 0.05
	mostWALADay    = 1e9
	clients        = 32
	scrapeInterval = 30 * time.Second
	// There are this many mutexes, and as many semaphores, each with a queue.
	locks = 100
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// specOf gives a mix: of ten workflows, four wait for a user, two for a mutex, two for a ConfigMap's semaphore, one for
// a timer and one for its TTL.
func specOf(i int) string {
	const waits = `"entrypoint": "main", "templates": [{"name": "main", "suspend": {%s}}]`
	forAUser, lock := fmt.Sprintf(waits, ""), i/10%locks
	switch i % 10 {
	case 0, 1:
		return fmt.Sprintf(`%s, "synchronization": {"mutexes": [{"name": "m%d"}]}`, forAUser, lock)
	case 2, 3:
		return fmt.Sprintf(`%s, "synchronization": {"semaphores": [{"configMapKeyRef": {"name": "limits", "key": "k%d"}}]}`,
			forAUser, lock)
	case 4:
		return fmt.Sprintf(waits, `"duration": "720h"`)
	case 5:
		return fmt.Sprintf(waits, `"duration": "0"`) + `, "ttlStrategy": {"secondsAfterCompletion": 2592000}`
	}
	return forAUser
}

func start(t *testing.T) (*harness.Server, *pgxpool.Pool) {
	folder, port := t.TempDir(), harness.FreePort(t)
	limits := "kind: ConfigMap\nmetadata: {name: limits, namespace: idle}\ndata:\n"
	for lock := range locks {
		limits += fmt.Sprintf("  k%d: '10'\n", lock)
	}
	objects := filepath.Join(t.TempDir(), "limits.yaml")
	require.NoError(t, os.WriteFile(objects, []byte(limits), 0o600))
	server := harness.Start(t, port, "idle",
		"dev", "--data-dir", folder, "--local-objects", objects, "--listen", fmt.Sprint("127.0.0.1:", port))
	server.Transport = &http.Transport{MaxIdleConnsPerHost: clients}
	database, err := pgxpool.New(t.Context(), "user=wakeline dbname=postgres host="+filepath.Join(folder, "dev", "postgres"))
	require.NoError(t, err)
	t.Cleanup(database.Close)
	return server, database
}

// fill submits the workflows through the API, and a cron for each hundred.
func fill(t *testing.T, server *harness.Server) {
	var users errgroup.Group
	users.SetLimit(clients)
	create := func(kind events.Kind, i int, spec string) {
		users.Go(func() error {
			manifest := fmt.Sprintf(`{"metadata": {"name": "w%d"}, "spec": {%s}}`, i, spec)
			_, err := server.Create(t.Context(), kind, json.RawMessage(manifest))
			return err
		})
	}
	farMonth := time.Now().AddDate(0, 6, 0).Month()
	for i := range *workflows {
		create(events.KindWorkflow, i, specOf(i))
		if i%100 == 0 {
			create(events.KindCron, i, fmt.Sprintf(`"schedules": ["0 0 1 %d *"], "workflowSpec": {%s}`, farMonth, specOf(i)))
		}
	}
	require.NoError(t, users.Wait())
}

func one[T any](t *testing.T, database *pgxpool.Pool, statement string) (value T) {
	require.NoError(t, database.QueryRow(t.Context(), statement).Scan(&value))
	return value
}

// process is a line of /proc/PID/stat. Its times are in hundredths of a second.
type process struct {
	parent, own, ofEndedChildren int
}

func processes(t *testing.T) map[int]process {
	paths, err := filepath.Glob("/proc/[0-9]*/stat")
	require.NoError(t, err)
	found := map[int]process{}
	for _, path := range paths {
		line, err := os.ReadFile(path)
		if err != nil {
			continue // It has just ended.
		}
		fields := strings.Fields(string(line[strings.LastIndexByte(string(line), ')')+1:]))
		var pid, parent, user, system, childrenUser, childrenSystem int
		_, err = fmt.Sscan(strings.Join(append([]string{filepath.Base(filepath.Dir(path)), fields[1]}, fields[11:15]...), " "),
			&pid, &parent, &user, &system, &childrenUser, &childrenSystem)
		require.NoError(t, err)
		found[pid] = process{parent: parent, own: user + system, ofEndedChildren: childrenUser + childrenSystem}
	}
	return found
}

// usage is all that has been spent so far.
type usage struct {
	at                       time.Time
	wakeline, postgres       time.Duration
	walBytes, recordedEvents int64
}

func measure(t *testing.T, database *pgxpool.Pool) usage {
	const tick = 10 * time.Millisecond
	backend, all := one[int](t, database, "SELECT pg_backend_pid()"), processes(t)
	postmaster := all[backend].parent
	used := usage{
		at: time.Now(), wakeline: time.Duration(all[all[postmaster].parent].own) * tick,
		walBytes: one[int64](t, database, "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint"),
	}
	for pid, each := range all {
		if pid == postmaster || each.parent == postmaster {
			used.postgres += time.Duration(each.own+each.ofEndedChildren) * tick
		}
	}
	used.recordedEvents = one[int64](t, database, "SELECT sum(version) FROM streams")
	return used
}

func scrape(t *testing.T, server *harness.Server) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.Server+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+server.Token)
	response, err := server.Transport.RoundTrip(request)
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
}

// Safety beats are spread evenly from the start, so any window has its share of them. It begins at a checkpoint, after
// which each page's first change writes it whole.
func TestIdleWorkflows(t *testing.T) {
	server, database := start(t)
	began := time.Now()
	fill(t, server)
	harness.Eventually(t, "nothing is due", func() bool {
		return one[bool](t, database, "SELECT NOT EXISTS (SELECT FROM streams WHERE wake_at <= now())")
	})
	fmt.Printf("%d workflows wait, after %s\n", *workflows, time.Since(began).Round(time.Second))
	require.Zero(t, one[int](t, database, "SELECT count(*) FROM listings WHERE phase IN ('Failed', 'Error')"))
	// What follows from the submissions is not the cost of waiting.
	for _, statement := range []string{"ANALYZE", "VACUUM", "CHECKPOINT"} {
		_, err := database.Exec(t.Context(), statement)
		require.NoError(t, err)
	}
	scrape(t, server)

	before := measure(t, database)
	for range *window / scrapeInterval {
		time.Sleep(scrapeInterval)
		scrape(t, server)
	}
	after := measure(t, database)
	seconds := after.at.Sub(before.at).Seconds()
	wakeline, postgres := (after.wakeline-before.wakeline).Seconds()/seconds, (after.postgres-before.postgres).Seconds()/seconds
	wal := float64(after.walBytes-before.walBytes) / seconds * 24 * 60 * 60
	fmt.Printf("over %.0f s: %.1f%% of a core (Wakeline %.1f%%, PostgreSQL %.1f%%), and %.2f GB of WAL a day\n",
		seconds, 100*(wakeline+postgres), 100*wakeline, 100*postgres, wal/1e9)
	assert.Equal(t, before.recordedEvents, after.recordedEvents)
	assert.Less(t, wakeline+postgres, mostOfACore)
	assert.Less(t, wal, mostWALADay)
}
