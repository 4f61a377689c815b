package local

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func (m machine) logLines(name, options string) string {
	query, err := url.ParseQuery(options)
	require.NoError(m.t, err)
	var lines []string
	require.NoError(m.t, client.Stream(m.t.Context(), m.Client, m.Route(workflows, name, "log"), query, func(entry wire.LogEntry) error {
		lines = append(lines, entry.Content)
		return nil
	}))
	return strings.Join(lines, "|")
}

func TestLogsAreTheSameWithoutTheirPods(t *testing.T) {
	m := startDev(t)
	const labelled, script = "podMetadata: {labels: {run: '{{workflow.name}}', team: a}},", "echo one; echo two; echo; echo four"
	m.Apply(onePod("kept", labelled, script))
	m.Apply(onePod("collected", labelled+"podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s},", script))
	m.Apply(onePod("expired", labelled+"ttlStrategy: {secondsAfterCompletion: 0},", script))
	m.Finish("kept")
	m.Until(workflows, "collected", harness.Has[events.PodDeleted](1))
	m.Until(workflows, "expired", harness.Has[events.PodDeleted](1))
	m.crash()
	const all = "one|two||four"
	for _, name := range []string{"kept", "collected", "expired"} {
		for options, want := range map[string]string{
			"": all, "logOptions.follow=true": all, "logOptions.container=main": all, "logOptions.container=other": "",
			"logOptions.tailLines=2": "|four", "logOptions.tailLines=0": "", "logOptions.tailLines=9": all, "logOptions.limitBytes=6": "one|tw",
			"logOptions.sinceSeconds=3600": all, "logOptions.sinceTime=2099-01-01T00:00:00Z": "", "grep=^.o": "four",
			"selector=team=a,run=" + name: all, "selector=team!=a": "", "podName=" + name: all, "podName=other": "",
		} {
			assert.Equal(t, want, m.logLines(name, options), "%s?%s", name, options)
		}
		assert.Regexp(t, `^20\S+Z four$`, m.logLines(name, "logOptions.tailLines=1&logOptions.timestamps=true"))
	}
}

func TestFollowingGivesDeletedPodsAndThenLiveOnes(t *testing.T) {
	m := startDev(t)
	m.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}, templates: [
  {name: main, steps: [[{name: a, template: say}], [{name: b, template: hang}]]},
  {name: say, container: {image: a, command: [echo, earlier]}}, {name: hang, container: {image: a, command: [sh, -c, "echo now; sleep 600"]}}]}}`)
	m.Until(workflows, "job", harness.Has[events.PodDeleted](1))
	var lines []string
	require.NoError(t, client.Stream(t.Context(), m.Client, m.Route(workflows, "job", "log"), url.Values{"logOptions.follow": {"true"}}, func(entry wire.LogEntry) error {
		lines = append(lines, entry.Content)
		if entry.Content == "now" {
			m.run("terminate", "job")
		}
		return nil
	}))
	assert.ElementsMatch(t, []string{"earlier", "now"}, lines)
}
