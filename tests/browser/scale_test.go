//go:build browser && scale

package browser

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

var dataDir = flag.String("data-dir", "", "the folder in which tests/scale has kept its database")

// TestPagesAtScale times each page from the start of its navigation until its scripts have run. It adds two large workflows.
func TestPagesAtScale(t *testing.T) {
	require.NotEmpty(t, *dataDir, "-data-dir")
	port := harness.FreePort(t)
	server := harness.Start(t, port, "default", "dev", "--data-dir", *dataDir, "--listen", fmt.Sprint("127.0.0.1:", port))
	store, err := postgres.Open(t.Context(), "user=wakeline dbname=postgres host="+filepath.Join(*dataDir, "dev", "postgres"))
	require.NoError(t, err)
	defer store.Close()
	name := fmt.Sprint("large-", time.Now().Unix())
	for i, failing := range [][]string{nil, {"each(7777:7777)"}} {
		r := runtest.Submit(t, "default", name, runtest.Loop(10_000), time.Now().Add(time.Duration(i-2)*time.Hour).Truncate(time.Second)).Finish(failing...)
		listing := projections.OfWorkflow(r.State, 0)
		listing.Live = i == 1
		require.NoError(t, store.Append(t.Context(), controller.Change{Stream: r.Stream, Records: r.History, Listing: listing}))
	}
	some, err := store.List(t.Context(), projections.Query{Kind: events.KindWorkflow, Scope: projections.ScopeAll, CreatedBefore: time.Now().AddDate(0, 0, -2), Limit: 1})
	require.NoError(t, err)
	one, large := some[0], "/workflows/default/"+name
	within := "namespace=" + one.Stream.Namespace

	b := openTab(t, server.Server)
	b.signIn("test", "/locks")
	for _, path := range []string{
		"/", "/?period=7d", "/?period=7d&" + within, "/workflows", "/workflows?phase=Failed&" + within, "/workflows?label=app=" + one.Labels["app"],
		"/workflows?name=" + one.Stream.Name[:3], "/workflows?template=none", "/workflows?scope=expired&age=30d",
		"/cron-workflows", "/workflow-templates", "/locks", "/approvals", "/notifiers", "/usage", "/new", "/audit", "/audit?actor=nobody", "/audit?" + within, "/audit?actor=admin&type=WorkflowDeleted", "/audit?name=" + one.Stream.Name,
		"/audit?until=" + one.CreatedAt.Format(time.RFC3339), "/workflows/" + one.Stream.Namespace + "/" + one.Stream.Name + "?tab=compare",
		large, large + "?node=" + name + ".each", large + "?tab=timeline", large + "?tab=events", large + "?at=20000", large + "?tab=compare",
	} {
		var times []int
		for range 5 {
			b.open(path)
			b.seesNo("#problem, .empty [role=alert]")
			times = append(times, evaluate[int](b, `Math.round(performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd)`))
		}
		first := times[0]
		slices.Sort(times)
		fmt.Printf("%5d ms first %5d ms median  %s\n", first, times[2], path)
		assert.Less(t, first, 600, path)
	}
}
