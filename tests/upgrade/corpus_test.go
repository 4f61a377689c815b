package upgrade

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/embedded"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

const corpus = "testdata/86e170a"

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func unpack(t *testing.T, name string) string {
	packed, err := gzip.NewReader(strings.NewReader(read(t, filepath.Join(corpus, name))))
	require.NoError(t, err)
	content, err := io.ReadAll(packed)
	require.NoError(t, err)
	return string(content)
}

// run gives what a program prints, which must succeed.
func run(t *testing.T, input, program string, arguments ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Stdin = strings.NewReader(input)
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%s", said)
	return string(said)
}

// dataDir is that of one `wakeline dev`.
type dataDir struct {
	*testing.T
	path string
}

func (d dataDir) folder(names ...string) string {
	return filepath.Join(append([]string{d.path, "dev"}, names...)...)
}

// database reaches the folder's PostgreSQL by a path that is short enough for a socket, from any process.
func (d dataDir) database() string {
	folder, err := os.Open(d.folder("postgres"))
	require.NoError(d, err)
	d.Cleanup(func() { assert.NoError(d, folder.Close()) })
	return fmt.Sprintf("host=/proc/%d/fd/%d user=wakeline dbname=postgres", os.Getpid(), folder.Fd())
}

func (d dataDir) sql(script string) string {
	flags := []string{"--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"}
	return run(d.T, script, "psql", append(flags, d.database())...)
}

func (d dataDir) onDatabase(arguments ...string) string {
	return run(d.T, "", harness.Program, append(arguments, "--database-url", d.database())...)
}

// restore loads the dump as the release left it, and then runs a script.
func restore(t *testing.T, script string) dataDir {
	d := dataDir{t, harness.DataDir(t)}
	require.NoError(t, os.MkdirAll(d.folder(), 0o700))
	server, err := embedded.Start(t.Context(), d.folder(), zerolog.Nop())
	require.NoError(t, err)
	defer server.Stop()
	d.sql(unpack(t, "dump.sql.gz") + "SET search_path = public;" + script)
	return d
}

func (d dataDir) serve() *harness.Server {
	port := harness.FreePort(d.T)
	return harness.Start(d.T, port, "default", d.arguments(port)...)
}

// settings is the ConfigMap that the corpus' workflows read.
const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {limit: '1'}}"

func (d dataDir) arguments(port int) []string {
	objects := filepath.Join(d.path, "objects.yaml")
	require.NoError(d, os.WriteFile(objects, []byte(settings), 0o600))
	return []string{"dev", "--data-dir", d.path, "--listen", fmt.Sprint("127.0.0.1:", port), "--local-objects", objects}
}

func TestTheCorpusHasEveryEventOfTheRelease(t *testing.T) {
	dump, types := unpack(t, "dump.sql.gz"), 0
	for line := range strings.Lines(read(t, "../../events/testdata/level-1.txt")) {
		name, _, _ := strings.Cut(line, " ")
		assert.True(t, strings.Contains(dump, "\t1\t"+name+"\t"), "the corpus has no %s", name)
		types++
	}
	assert.Equal(t, 100, types)
}

func usageOf(t *testing.T, server *harness.Server) projections.UsageReport {
	report, err := server.Usage(t.Context(), url.Values{"since": {"2000-01-01T00:00:00Z"}, "until": {"2200-01-01T00:00:00Z"}})
	require.NoError(t, err)
	return report
}

func TestTheReleasesDatabaseGivesTheReleasesAnswers(t *testing.T) {
	t.Parallel()
	// Nothing moves, as nothing did when the release answered.
	d := restore(t, "UPDATE streams SET wake_at = '2200-01-01Z' WHERE wake_at IS NOT NULL")
	server, answers := d.serve(), releasesAnswers(t)
	verify := []string{"verify", "--digest", filepath.Join(corpus, "digest")}

	t.Run("as it was stored", func(t *testing.T) {
		compareAnswers(t, server, answers)
		assert.Regexp(t, `^\[steps from before the upgrade .* .wakeline rebuild.\]$`, fmt.Sprint(usageOf(t, server).Warnings))
		assert.Contains(t, d.onDatabase(verify...), read(t, filepath.Join(corpus, "verify.txt")))
	})
	t.Run("with its projections made again", func(t *testing.T) {
		d.sql("TRUNCATE listings, listing_labels")
		d.onDatabase("rebuild")
		server.Stop()
		server.Restart()
		compareAnswers(t, server, answers)
		usage := usageOf(t, server)
		assert.Positive(t, usage.Total.Retried.Steps)
		assert.Equal(t, usage.Total.Steps, usage.Total.EstimatedSteps)
		assert.Regexp(t, `^\[\d+ of the steps .* resourcesDuration\]$`, fmt.Sprint(usage.Warnings))
		assert.Contains(t, d.onDatabase(verify...), read(t, filepath.Join(corpus, "verify.txt")))
	})
}

func TestTheReleasesExportsOpen(t *testing.T) {
	t.Parallel()
	served := map[string]any{}
	for _, answer := range releasesAnswers(t) {
		served[answer.Route] = answer.Values
	}
	paths, err := filepath.Glob(filepath.Join(corpus, "exports", "*.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		var header struct{ Name, UID string }
		require.NoError(t, json.NewDecoder(strings.NewReader(read(t, path))).Decode(&header))
		route := fmt.Sprintf("/api/v1/workflows/default/%s?uid=%s", header.Name, header.UID)
		require.Contains(t, served, route)
		folded := decodeValues(t, run(t, "", harness.Program, "replay", path, "-o", "json"))
		assert.Empty(t, unexplained(route, served[route], folded), path)
	}
	run(t, "", harness.Program, "replay", "--check", filepath.Join(corpus, "exports"))
}
