package local

import (
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/tests/harness"
)

const costly = `
kind: Workflow
metadata: {name: costly, labels: {team: data}}
spec:
  entrypoint: main
  templates:
    - name: main
      retryStrategy: {limit: 1}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo rows >/tmp/out; test {{retries}} = 1"]
        resources: {requests: {cpu: 2, memory: 4Gi}, limits: {nvidia.com/gpu: 1}}
      outputs: {artifacts: [{name: out, path: /tmp/out}]}
`

func TestUsageCountsShortStepsAndShowsAtEveryDoor(t *testing.T) {
	m := startDev(t, "--local-ignore", "resources", "--prices", "cpu=1,memory=0.5,gpu=10,currency=EUR")
	m.Apply(costly)
	status, _ := m.Finish("costly")
	report, err := m.Usage(t.Context(), url.Values{"by": {"label:team"}})
	require.NoError(t, err)
	require.Len(t, report.Groups, 1)
	used := report.Groups[0]
	assert.Equal(t, []string{"data"}, used.Keys)
	assert.Equal(t, []int64{2, 1, 0}, []int64{used.Steps, used.Retried.Steps, used.Failed.Steps})
	require.Positive(t, used.StepHours)
	assert.InEpsilon(t, used.StepHours, used.GPUHours, 1e-9)
	// Wakeline's own containers add a little.
	assert.InEpsilon(t, 2*used.StepHours, used.CPUHours, 0.1)
	assert.InEpsilon(t, 4*used.StepHours, used.MemoryGiBHours, 0.1)
	assert.InEpsilon(t, used.CPUHours+used.MemoryGiBHours/2+10*used.GPUHours, used.Cost, 1e-9)

	assert.Regexp(t, `(?s)NAMESPACE +STEPS .* EUR\ndefault +2 `, m.run("usage", "-A"))
	sheet := m.run("usage", "--by", "label:team", "--csv")
	rows, err := csv.NewReader(strings.NewReader(sheet)).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"data", "2"}, rows[1][:2])
	_, page := m.Send(http.MethodGet, "/usage?label=team", "", "")
	assert.Contains(t, page, "labelSelector=team%3Ddata")
	m.refuses(`by: "team" is not one of`, "usage", "--by", "team")

	postgrestest.Exec(t, m.database(), "TRUNCATE usage")
	m.run("rebuild", "--database-url", m.database())
	_, again := m.request(http.MethodGet, "usage/default?by=label:team&format=csv", "")
	assert.Equal(t, sheet, again)

	folder, last := t.TempDir(), harness.Node(t, status, "costly(1)")
	m.run("cp", "costly", folder, "--node-id", last.ID, "--path", ".")
	stored, err := os.ReadFile(filepath.Join(folder, "out.tgz"))
	require.NoError(t, err)
	sum := fmt.Sprintf("%x", sha256.Sum256(stored))
	assert.Equal(t, sum, last.Outputs.Artifacts[0].SHA256)
	assert.Regexp(t, fmt.Sprintf("%d B +%s", len(stored), sum), m.run("get", "costly"))
}
