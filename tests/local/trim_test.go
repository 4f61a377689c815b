package local

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
)

func TestTrimmedCronsLocksAndCachesGoOn(t *testing.T) {
	m := startDev(t, "--trim", "90d", "--namespace-trim", "default=1s")
	m.Apply(`{kind: CronWorkflow, metadata: {name: often}, spec: {schedules: ["@every 1s"], workflowSpec: {
		entrypoint: main, synchronization: {mutexes: [{name: m}]}, templates: [
			{name: main, memoize: {key: k, maxAge: 1ms, cache: {configMap: {name: c}}}, steps: [[{name: a, template: wait}]]},
			{name: wait, suspend: {duration: "0"}}]}}}`)
	for _, kind := range []events.Kind{events.KindCron, events.KindLock, events.KindCacheEntry} {
		trims := m.audited("2", "--type", "HistoryTrimmed", "--kind", string(kind))
		assert.Equal(t, events.ActorRetention, trims[0].Actor)
	}
	assert.Contains(t, m.run("verify", "--database-url", m.database()), "with 0 faults")

	history := m.run("cron", "history", "often")
	assert.Regexp(t, `(?s) 1 .* CronCreated .* Checkpoint `, history)
	assert.NotContains(t, history, "has had its run", "a tick fell due twice")
	refusal, _ := m.try("", "cron", "get", "often", "--at", "2")
	assert.Contains(t, refusal, "have been trimmed")
	assert.Contains(t, m.run("cron", "get", "often", "--at", "1"), "often")
	assert.Contains(t, m.run("cron", "get", "often", "--at", time.Now().Add(time.Minute).Format(time.RFC3339)), "often")
	assert.Empty(t, m.run("audit", "--type", "WorkflowPurged", "-o", "json"))
}
