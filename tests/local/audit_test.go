package local

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

// audited follows the feed until it has given count events.
func (m machine) audited(count string, arguments ...string) (entries []projections.AuditEntry) {
	for line := range strings.Lines(m.run(append([]string{"audit", "--follow", "--limit", count, "-o", "json"}, arguments...)...)) {
		var entry projections.AuditEntry
		if !strings.HasPrefix(line, "there is more") {
			require.NoError(m.t, json.Unmarshal([]byte(line), &entry), line)
			entries = append(entries, entry)
		}
	}
	return entries
}

func TestAuditSelectsPagesAndFollows(t *testing.T) {
	m := startDev(t)
	m.Apply("{kind: ClusterWorkflowTemplate, metadata: {name: shared}, spec: {}}")
	m.As(m.Token, "other").Apply("{kind: CronWorkflow, metadata: {name: nightly}, spec: {schedules: ['@daily'], suspend: true, workflowSpec: " + waitingSpec + "}}")
	m.Apply(onePod("job", "", "true"))
	m.Finish("job")

	made := m.audited("3", "-A", "--since", "1h", "--type", "TemplateCreated,CronCreated,WorkflowSubmitted")
	assert.Equal(t, []string{"shared", "nightly", "job"}, []string{made[0].Name, made[1].Name, made[2].Name})
	assert.Equal(t, made[1:2], m.audited("1", "-A", "--actor", made[0].Actor, "--after", string(made[0].Cursor)))
	assert.Regexp(t, `^[^\n]+ CronCreated +CronWorkflow other/nightly [^\n]+\n$`, m.run("audit", "-n", "other"))
	assert.Empty(t, m.run("audit", "--kind", "CronWorkflow"))
	assert.Empty(t, m.run("audit", "-A", "--until", "1h"))
	for query, want := range map[string]string{"type=PodLots": "is not a type of event", "kind=Pod": "is not one of", "after=1.x": "after: is not the cursor"} {
		status, answer := m.request(http.MethodGet, "audit/default?"+query, "")
		assert.Equal(t, http.StatusBadRequest, status)
		assert.Contains(t, answer, want)
	}

	ctx, stop := context.WithTimeout(t.Context(), harness.Patience)
	defer stop()
	var streamed []string
	query := url.Values{"follow": {"true"}, "type": {"WorkflowSubmitted,WorkflowDeleted"}}
	_ = client.Stream(ctx, m.Client, "/api/v1/audit-stream/default", query, func(entry projections.AuditEntry) error {
		streamed = append(streamed, entry.Type)
		if len(streamed) == 2 {
			stop()
			return nil
		}
		return m.Delete(ctx, workflows, "job")
	})
	assert.Equal(t, []string{"WorkflowSubmitted", "WorkflowDeleted"}, streamed)
}

func TestPurgeAndVerifyWithADigest(t *testing.T) {
	m := startDev(t)
	m.run("submit", examples+"diamond.yaml", "--name", "doomed", "--wait")
	m.Apply(onePod("kept", "synchronization: {mutexes: [{name: one}]},", "true"))
	m.Finish("kept")
	verify, digest := []string{"verify", "--database-url", m.database()}, filepath.Join(t.TempDir(), "digest")
	assert.Contains(t, m.run(append(verify, "--write-digest", digest)...), "with 0 faults")
	refusal, _ := m.try("", append(verify, "--write-digest", digest)...)
	assert.Contains(t, refusal, "file exists")

	refusal, _ = m.try("", "purge", "doomed")
	assert.Contains(t, refusal, "it is live; delete it first")
	m.run("delete", "doomed")
	harness.Eventually(t, "its clean-up is over", func() bool {
		_, code := m.try("", "purge", "doomed", "--reason", "it held a password")
		return code == 0
	})
	refusal, _ = m.try("", "history", "doomed")
	assert.Contains(t, refusal, "not found")
	record := m.audited("1", "--kind", "Workflow", "--name", "doomed")[0]
	assert.Equal(t, "it held a password", record.Record().Event.(events.WorkflowPurged).Reason)
	assert.Contains(t, m.run(append(verify, "--digest", digest)...), "of which 1 have been purged since")

	postgrestest.Exec(t, m.database(), "UPDATE events SET actor = 'nobody' WHERE type = 'WorkflowSubmitted'")
	findings, code := m.try("", append(verify, "--write-digest", digest+"2")...)
	assert.Equal(t, 1, code)
	assert.Regexp(t, `Workflow default/kept \(\S+\): event 1 does not match its hash`, findings)
	assert.NoFileExists(t, digest+"2")

	whole, err := os.ReadFile(digest)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(digest, whole[:strings.LastIndex(string(whole), "end ")], 0o600))
	refusal, _ = m.try("", append(verify, "--digest", digest)...)
	assert.Contains(t, refusal, "has been cut off")
}

func TestRetentionPurgesACronsRunsAndTheCronGoesOn(t *testing.T) {
	m := startDev(t, "--retention", "1s")
	m.Apply(onePod("live", "", "true"))
	m.Finish("live")
	m.Apply(`{kind: CronWorkflow, metadata: {name: often}, spec: {schedules: ["@every 2s"], concurrencyPolicy: Forbid, successfulJobsHistoryLimit: 0,
		workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {duration: "0"}}]}}}`)
	for _, purge := range m.audited("3", "--actor", events.ActorRetention) {
		assert.Contains(t, purge.Name, "often-")
	}
	assert.Equal(t, events.Succeeded, m.Status("live").Phase)
	assert.Contains(t, m.run("verify", "--database-url", m.database()), "with 0 faults")
}
