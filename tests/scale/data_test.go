//go:build scale

package scale

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// shapes are the templates of the runs that all others are copies of.
var shapes = map[string]string{
	"xsingle": "{name: main, container: {image: 'busybox:1.37', command: [echo, 'built {{workflow.parameters.commit}}']}}",
	"xfailed": "{name: main, container: {image: 'busybox:1.37', command: [sh, -c, 'echo no such table >&2; exit 3']}}",
	"xerror":  "{name: main, container: {image: 'busybox:1.37', command: ['true']}, outputs: {parameters: [{name: out, valueFrom: {path: /absent}}]}}",
	"xpair": `{name: main, steps: [[{name: build, template: say, arguments: {parameters: [{name: text, value: built}]}}],
		[{name: ship, template: say, arguments: {parameters: [{name: text, value: "{{steps.build.outputs.result}}"}]}}]]}, ` + say,
	"xdiamond": `{name: main, dag: {tasks: [{name: extract, template: say}, {name: left, template: say, depends: extract},
		{name: right, template: say, depends: extract}, {name: load, template: say, depends: left && right}]}}, ` + say,
}

const say = `{name: say, inputs: {parameters: [{name: text, default: done}]}, container: {image: 'busybox:1.37', command: [echo, "{{inputs.parameters.text}}"]}}`

// runShapes runs each shape twice, and deletes one of the two.
func runShapes(t *testing.T, server *harness.Server, database *pgxpool.Pool) {
	for shape, templates := range shapes {
		for _, name := range []string{shape + "-livex", shape + "-gonex"} {
			server.Apply(fmt.Sprintf(`{kind: Workflow, metadata: {name: %s, labels: {app: xappx, env: xenvx, commit: xcommitx}},
				spec: {entrypoint: main, arguments: {parameters: [{name: commit, value: xcommitx}]}, templates: [%s]}}`, name, templates))
			server.Finish(name)
		}
		require.NoError(t, server.Delete(t.Context(), events.KindWorkflow, shape+"-gonex"))
	}
	harness.Eventually(t, "nothing is owed", func() bool {
		return one[int](t, database, "SELECT count(*) FROM streams WHERE wake_at IS NOT NULL") == 0
	})
}

func one[T any](t *testing.T, database *pgxpool.Pool, statement string, arguments ...any) (value T) {
	require.NoError(t, database.QueryRow(t.Context(), statement, arguments...).Scan(&value))
	return value
}

func column[T any](t *testing.T, database *pgxpool.Pool, statement string) []T {
	rows, _ := database.Query(t.Context(), statement)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(t, err)
	return values
}

func script(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".sql")
	require.NoError(t, err)
	return string(text)
}

// copyShapes fills some tables in bulk, with the scripts that are named.
func copyShapes(t *testing.T, url string, total int, tables, scripts []string) {
	database, err := pgxpool.New(t.Context(), url+" session_replication_role=replica synchronous_commit=off jit=off maintenance_work_mem=512MB")
	require.NoError(t, err)
	defer database.Close()
	began := time.Now()
	inParallel := func(what string, count int, run func(int) error) {
		var jobs errgroup.Group
		jobs.SetLimit(int(database.Config().MaxConns))
		for i := range count {
			jobs.Go(func() error { return run(i) })
		}
		require.NoError(t, jobs.Wait())
		fmt.Printf("%s after %v\n", what, time.Since(began).Round(time.Second))
	}
	execute := func(what string, statements ...string) {
		inParallel(what, len(statements), func(i int) error { _, err := database.Exec(t.Context(), statements[i]); return err })
	}
	execute("planned", fmt.Sprintf("SET scale.workflows = %d; %s", total, script(t, "prepare")))
	execute("dropped the indexes", column[string](t, database, "SELECT string_agg(unmake, ';') FROM scale.indexes")...)
	const chunk = 5_000
	for _, name := range scripts {
		statement := script(t, name)
		inParallel("ran "+name+".sql", (total+chunk-1)/chunk, func(i int) error {
			_, err := database.Exec(t.Context(), statement, i*chunk+1, (i+1)*chunk)
			return err
		})
	}
	onEachTable := func(what, command string) {
		inParallel(what, len(tables), func(i int) error { _, err := database.Exec(t.Context(), command+" "+tables[i]); return err })
	}
	onEachTable("vacuumed", "VACUUM")
	execute("indexed", column[string](t, database, "SELECT make FROM scale.indexes")...)
	execute("constrained", column[string](t, database, "SELECT constrain FROM scale.indexes WHERE constrain IS NOT NULL")...)
	onEachTable("analysed", "ANALYZE")
	execute("done", "DROP SCHEMA scale CASCADE")
}
