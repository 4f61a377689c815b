//go:build scale

package scale

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

var (
	workflows = flag.Int("workflows", 1_000_000, "how many finished workflows to make")
	dataDir   = flag.String("data-dir", "", "keep the database here, and use the one that is here (default a temporary folder)")
	requests  = flag.Int("requests", 200, "how many requests to time for each figure")
)

const (
	target   = 50 * time.Millisecond
	pageSize = "50"
	// summary is what a table of workflows shows.
	summary = "metadata,items.metadata,items.spec,items.status.phase,items.status.message,items.status.startedAt,items.status.finishedAt,items.status.progress"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

type bench struct {
	server   *harness.Server
	url      string
	database *pgxpool.Pool
	random   *rand.Rand
	requests int
}

var allTables = []string{"events", "streams", "listings", "listing_labels", "usage"}

// startBench fills the folder's database unless it has workflows already.
func startBench(t *testing.T, folder string, tables []string, scripts ...string) bench {
	port := harness.FreePort(t)
	b := bench{url: "user=wakeline dbname=postgres host=" + filepath.Join(folder, "dev", "postgres"), random: rand.New(rand.NewPCG(1, 2))}
	b.requests = *requests
	b.server = harness.Start(t, port, "xnamespacex", "dev", "--data-dir", folder, "--listen", fmt.Sprint("127.0.0.1:", port))
	var err error
	b.database, err = pgxpool.New(t.Context(), b.url)
	require.NoError(t, err)
	t.Cleanup(b.database.Close)
	if !one[bool](t, b.database, "SELECT EXISTS (SELECT FROM streams)") {
		postgrestest.Exec(t, b.url, "ALTER SYSTEM SET shared_buffers = '2GB'")
		postgrestest.Exec(t, b.url, "ALTER SYSTEM SET max_wal_size = '4GB'")
		b.server.Stop()
		b.server.Restart()
		b.database.Reset()
		runShapes(t, b.server, b.database)
		fmt.Println("the service's memory with 10 workflows:", memory(t))
		copyShapes(t, b.url, *workflows, tables, scripts)
	}
	return b
}

func TestScale(t *testing.T) {
	b := startBench(t, cmp.Or(*dataDir, t.TempDir()), allTables, "copy", "usage")
	t.Run("size", b.size)
	t.Run("gets", b.gets)
	t.Run("lists", b.lists)
	t.Run("audit", b.audit)
	t.Run("usage", b.usage)
	t.Run("scrape", b.scrape)
	load, err := os.ReadFile("/proc/loadavg")
	require.NoError(t, err)
	fmt.Printf("the service's memory: %s\nload: %s", memory(t), load)
	t.Run("verify", b.verify)
	t.Run("rebuild", b.rebuild)
}

func (b bench) scrape(t *testing.T) {
	began := time.Now()
	response, answer := b.server.Send(http.MethodGet, "/metrics", "", "")
	require.Equal(t, http.StatusOK, response.Status, answer)
	assert.NotRegexp(t, `(?m)^wakeline_figures_ok.* 0$`, answer)
	fmt.Printf("the first scrape of /metrics: %s\n", time.Since(began).Round(time.Millisecond))
}

func (b bench) verify(t *testing.T) {
	command, began := exec.Command(harness.Program, "verify", "--database-url", b.url), time.Now()
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%.2000s", said)
	fmt.Printf("verify: %s, in %d kB\n", time.Since(began).Round(time.Second), command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
}

// memory is the resident size of the service, now and at its peak.
func memory(t *testing.T) string {
	programs, err := filepath.Glob("/proc/[0-9]*/exe")
	require.NoError(t, err)
	at := slices.IndexFunc(programs, func(link string) bool { program, _ := os.Readlink(link); return program == harness.Program })
	require.GreaterOrEqual(t, at, 0)
	status, err := os.ReadFile(filepath.Join(filepath.Dir(programs[at]), "status"))
	require.NoError(t, err)
	sizes := regexp.MustCompile(`VmHWM:\s*(\d+) kB\nVmRSS:\s*(\d+) kB`).FindSubmatch(status)
	return fmt.Sprintf("%s kB, and %s kB at its peak", sizes[2], sizes[1])
}

func (b bench) size(t *testing.T) {
	steps := one[int64](t, b.database, "SELECT count(*) FROM events WHERE type = 'PodCreated'")
	fmt.Printf("%d workflows, %d steps, %d events\n", one[int](t, b.database, "SELECT count(*) FROM streams"), steps,
		one[int](t, b.database, "SELECT sum(version) FROM streams"))
	var total int64
	for _, table := range allTables {
		rows, indexes := one[int64](t, b.database, "SELECT pg_table_size($1)", table), one[int64](t, b.database, "SELECT pg_indexes_size($1)", table)
		fmt.Printf("%-15s %5d bytes for each step, and %4d in indexes\n", table, rows/steps, indexes/steps)
		total += rows + indexes
	}
	fmt.Printf("%d bytes for each step, and %d MB in all\n", total/steps, total/1e6)
}

// measure gives the 99th percentile of requests that come one at a time, and prints it with the median.
func (b bench) measure(t *testing.T, what string, route func() string) time.Duration {
	times := make([]time.Duration, b.requests)
	for i := range times {
		address, began := "/api/v1/"+route(), time.Now()
		response, answer := b.server.Send(http.MethodGet, address, "", "")
		times[i] = time.Since(began)
		require.Equal(t, http.StatusOK, response.Status, "%s: %s", address, answer)
	}
	slices.Sort(times)
	median, p99 := times[len(times)/2], times[(len(times)*99+99)/100-1]
	fmt.Printf("%-58s median %6.1f ms   p99 %6.1f ms\n", what, median.Seconds()*1000, p99.Seconds()*1000)
	return p99
}

func (b bench) withinTarget(t *testing.T, what string, route func() string) {
	if p99 := b.measure(t, what, route); p99 > target {
		t.Errorf("%s: the 99th percentile is %v", what, p99)
	}
}

// sample gives an expression of workflows at random.
func (b bench) sample(t *testing.T, expression string) func() string {
	values := column[string](t, b.database, "SELECT "+expression+" FROM listings WHERE kind = 'Workflow' ORDER BY stream LIMIT 2000")
	return func() string { return values[b.random.IntN(len(values))] }
}

func (b bench) gets(t *testing.T) {
	b.withinTarget(t, "get by name", b.sample(t, "'workflows/' || namespace || '/' || name"))
	b.withinTarget(t, "get from the archive by UID", b.sample(t, "'archived-workflows/' || stream"))
}

// selection is a kind of list. A @ stands for a commit, and a # for the start of a name, at random.
type selection struct{ what, namespace, labels, prefix string }

var selections = []selection{
	{what: "all"},
	{what: "large namespace", namespace: "team-0"},
	{what: "small namespace", namespace: "team-39"},
	{what: "common phase", labels: "workflows.argoproj.io/phase=Succeeded"},
	{what: "rare phase in a namespace", namespace: "team-5", labels: "workflows.argoproj.io/phase=Error"},
	{what: "common label", labels: "env=prod"},
	{what: "common label in a small namespace", namespace: "team-39", labels: "env=prod"},
	{what: "rare label", labels: "commit=@"},
	{what: "label of old workflows", labels: "app=legacy"},
	{what: "common and rare label", labels: "env=prod,commit=@"},
	{what: "label and phase", labels: "app=app0,workflows.argoproj.io/phase=Failed"},
	{what: "common prefix", prefix: "app0-"},
	{what: "prefix in a namespace", namespace: "team-1", prefix: "app7-"},
	{what: "rare prefix", prefix: "#"},
	{what: "prefix of old workflows", prefix: "legacy-"},
}

// anyTime is within the year that the workflows span.
func (b bench) anyTime() time.Time {
	return time.Now().UTC().Add(-time.Duration(b.random.Int64N(int64(365 * 24 * time.Hour))))
}

func (b bench) lists(t *testing.T) {
	commit, start := b.sample(t, "labels ->> 'commit'"), b.sample(t, "left(name, -2)")
	route := func(s selection, archive, deep bool, fields string) func() string {
		return func() string {
			query := url.Values{"listOptions.limit": {pageSize}, "listOptions.labelSelector": {strings.Replace(s.labels, "@", commit(), 1)}}
			if s.prefix != "" {
				query.Set("listOptions.fieldSelector", "metadata.name="+strings.Replace(s.prefix, "#", start(), 1))
				query.Set("nameFilter", "Prefix")
			}
			if deep {
				cursor, _ := json.Marshal(projections.Cursor{CreatedAt: b.anyTime(), UID: uuid.NewString()})
				query.Set("listOptions.continue", base64.RawURLEncoding.EncodeToString(cursor))
			}
			if archive {
				return "archived-workflows?namespace=" + s.namespace + "&" + query.Encode()
			}
			return "workflows/" + s.namespace + "?fields=" + fields + "&" + query.Encode()
		}
	}
	for _, s := range selections {
		b.withinTarget(t, "live, first page: "+s.what, route(s, false, false, summary))
		b.withinTarget(t, "live, deep page: "+s.what, route(s, false, true, summary))
		b.withinTarget(t, "archive, first page: "+s.what, route(s, true, false, ""))
		b.withinTarget(t, "archive, deep page: "+s.what, route(s, true, true, ""))
	}
	b.withinTarget(t, "live, deep page: all, with every node", route(selection{}, false, true, ""))
	b.measure(t, "label keys", func() string { return "archived-workflows-label-keys" })
	b.measure(t, "label values", func() string { return "archived-workflows-label-values?listOptions.labelSelector=app" })
}

func (b bench) audit(t *testing.T) {
	name := b.sample(t, "name")
	for _, query := range []string{
		"?", "team-39?", "?actor=on-call", "?actor=nobody", "?type=WorkflowErrored", "?type=PodLost,WorkflowErrored", "?kind=WorkflowTemplate",
		"?name=#", "?since=@", "team-39?type=WorkflowFailed&since=@", "?until=@&actor=on-call",
	} {
		b.measure(t, "audit/"+query, func() string {
			return "audit/" + strings.NewReplacer("#", name(), "@", b.anyTime().Format(time.RFC3339)).Replace(query) + "&limit=100"
		})
	}
}

// rebuild times the streams that come first: some whose projections have been deleted, and then as many that are right.
func (b bench) rebuild(t *testing.T) {
	store, err := postgres.Open(t.Context(), b.url)
	require.NoError(t, err)
	defer store.Close()
	const count = "SELECT count(*) FROM listings"
	all := one[int](t, b.database, count)
	sample := min(20_000, all/4)
	_, err = b.database.Exec(t.Context(), "DELETE FROM listings WHERE stream IN (SELECT uid FROM streams ORDER BY uid LIMIT $1)", sample)
	require.NoError(t, err)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	marks, counts := []time.Time{time.Now()}, []int{0}
	outcome, _ := store.Integrity.Rebuild(ctx, func(done, _ int) {
		if len(marks) < 4 && done >= (len(marks)-1)*sample {
			marks, counts = append(marks, time.Now()), append(counts, done)
		} else if len(marks) == 4 {
			stop()
		}
	})
	require.Len(t, marks, 4)
	rate := func(i int) float64 { return float64(counts[i+1]-counts[i]) / marks[i+1].Sub(marks[i]).Seconds() }
	fmt.Printf("rebuild: %.1f s to start, then %.0f workflows a second from nothing, and %.0f where all is right\n", marks[1].Sub(marks[0]).Seconds(), rate(1), rate(2))
	assert.Equal(t, postgres.Rebuilt{Streams: outcome.Streams, Changed: sample}, outcome, "the other copies are as their events say")
	assert.Equal(t, all, one[int](t, b.database, count))
}
