package local

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const hookToken = "a-token-that-nobody-may-read"

// receiver is a webhook on loopback.
type receiver struct {
	t      *testing.T
	url    string
	isDown atomic.Bool
	taken  chan notification.Message
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, taken: make(chan notification.Message, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.isDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var event struct{ Data notification.Message }
		body, _ := io.ReadAll(request.Body)
		if assert.NoError(t, json.Unmarshal(body, &event)) && assert.Equal(t, "/"+hookToken, request.URL.Path) {
			r.taken <- event.Data
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/" + hookToken
	return r
}

func (r *receiver) next() notification.Message {
	r.t.Helper()
	select {
	case message := <-r.taken:
		return message
	case <-time.After(harness.Patience):
		require.FailNow(r.t, "no notification came")
		return notification.Message{}
	}
}

func notifierOf(name, settings string) string {
	return fmt.Sprintf("{apiVersion: wakeline.io/v1alpha1, kind: Notifier, metadata: {name: %s}, spec: {%s}}", name, settings)
}

func TestANotifierTellsOfAFailureAndItsRecovery(t *testing.T) {
	hook := newReceiver(t)
	m := startDev(t, "--notify-allow", "127.0.0.1/32")
	manifest := notifierOf("on-call", "occasions: [failed, recovered, approval], logTail: 2, selector: {matchLabels: {team: data}}, "+
		"webhook: {url: '"+hook.url+"'}")
	assert.Equal(t, "on-call created\n", m.run("notifier", "create", writeFile(t, "notifier.yaml", manifest)))
	assert.Equal(t, "on-call delivered a sample\n", m.run("notifier", "test", "on-call"))
	assert.Equal(t, notification.Test, hook.next().Occasion)

	m.Apply(onePod("unselected", "", "exit 1"))
	m.Finish("unselected")
	uid := m.Apply(`{kind: Workflow, metadata: {name: etl, labels: {team: data}}, spec: {entrypoint: main,
  arguments: {parameters: [{name: code, value: "3"}]}, templates: [
  {name: main, steps: [[{name: approve, template: wait}], [{name: load, template: load}]]}, {name: wait, suspend: {}},
  {name: load, container: {image: a, command: [sh, -c, "seq 5; exit {{workflow.parameters.code}}"]}}]}}`).Metadata.UID
	approval := hook.next()
	assert.Equal(t, "Workflow default/etl is waiting for approval", approval.Title())
	m.run("resume", "etl")
	failure := hook.next()
	require.Equal(t, "Workflow default/etl failed", failure.Title())
	assert.Equal(t, "etl[1].load", failure.Step.Name)
	assert.Equal(t, events.CausePodFailed, failure.Step.Cause)
	assert.Contains(t, failure.Step.Message, "3")
	assert.Equal(t, "4\n5\n", failure.Log)
	assert.Equal(t, m.Client.Server+"/workflows/default/etl?uid="+string(uid), failure.Link)

	m.run("retry", "etl", "--parameter", "code=0")
	recovery := hook.next()
	assert.Equal(t, notification.Recovered, recovery.Occasion)
	assert.Equal(t, []string{failure.Incident}, recovery.Resolves)
	m.Until(events.KindNotifier, "on-call", harness.Has[events.NotificationSent](4))
	assert.Regexp(t, `on-call .* webhook +failed,recovered,approval +3 +0 `, m.run("notifier", "list"))

	// What was read can be written back, and keeps the credential that it does not show.
	shown := m.run("notifier", "get", "on-call")
	m.run("notifier", "update", writeFile(t, "again.yaml", shown))
	m.run("notifier", "test", "on-call")
	assert.Equal(t, notification.Test, hook.next().Occasion, "and nothing has come twice")
	for _, route := range []string{
		"/api/v1/notifiers/default", "/api/v1/notifiers/default/on-call?at=1", "/api/v1/notifiers/default/on-call/history",
		"/api/v1/audit-stream/default", "/notifiers/default/on-call",
	} {
		response, answer := m.Send(http.MethodGet, route, "", "")
		require.Equal(t, http.StatusOK, response.Status, "%s: %s", route, answer)
		assert.NotContains(t, answer, hookToken, route)
	}
	assert.NotContains(t, shown+m.Log(), hookToken)
	assert.Contains(t, shown, notification.Hidden)
}

func TestNotificationsOutlastTheirReceiverAndTheService(t *testing.T) {
	hook := newReceiver(t)
	hook.isDown.Store(true)
	secrets := writeFile(t, "secrets.yaml", fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: hook, labels: {wakeline.io/notifier: "true"}}, stringData: {url: %[1]q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: private}, stringData: {url: %[1]q}}`, hook.url))
	m := startDev(t, "--notify-allow", "127.0.0.1/32", "--local-objects", secrets)
	m.Apply(notifierOf("on-call", "occasions: [approval, succeeded], webhook: {urlSecret: {name: hook, key: url}}"))
	m.Apply(notifierOf("nosy", "occasions: [late], webhook: {urlSecret: {name: private, key: url}}"))
	said, code := m.try("", "notifier", "test", "nosy")
	assert.Equal(t, 1, code)
	assert.Contains(t, said, `there is no Secret "private" with the label wakeline.io/notifier=true`)

	m.Apply("{kind: Workflow, metadata: {name: release}, spec: {entrypoint: main, templates: [{name: main, suspend: {}}]}}")
	m.run("resume", "release")
	failed := harness.Of[events.NotificationFailed](m.Until(events.KindNotifier, "on-call", harness.Has[events.NotificationFailed](3)))
	assert.Equal(t, http.StatusServiceUnavailable, failed[2].Status)
	_, overview := m.Send(http.MethodGet, "/", "", "")
	assert.Contains(t, overview, "/notifiers/default/on-call", "it needs attention")

	m.Kill()
	hook.isDown.Store(false)
	m.Restart()
	first, second := hook.next(), hook.next()
	assert.Equal(t, []notification.Occasion{notification.Approval, notification.Succeeded}, []notification.Occasion{first.Occasion, second.Occasion})
	assert.Equal(t, failed[0].ID, first.ID)
	m.Until(events.KindNotifier, "on-call", harness.Has[events.NotificationSent](2))
	_, overview = m.Send(http.MethodGet, "/", "", "")
	assert.NotContains(t, overview, "/notifiers/default/on-call")
	assert.Empty(t, hook.taken)
}

func TestSlackHearsOfACronsLateRunByTheCronsLabels(t *testing.T) {
	bodies := make(chan string, 100)
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		bodies <- string(body)
	}))
	t.Cleanup(slack.Close)
	m := startDev(t, "--notify-allow", "127.0.0.1/32", "--dashboard-url", "https://wakeline.example/")
	m.Apply(notifierOf("on-call", "occasions: [late], when: kind == 'Workflow', selector: {matchLabels: {team: data}}, slack: {url: '"+slack.URL+"/hook'}"))
	m.Apply(`{kind: CronWorkflow, metadata: {name: nightly, labels: {team: data}, annotations: {wakeline.io/finish-within: 2s}},
  spec: {schedules: ["@every 1s"], workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {duration: 1h}}]}}}`)
	m.Until(events.KindNotifier, "on-call", harness.Has[events.NotificationSent](1))
	body := <-bodies
	assert.Regexp(t, `default/nightly-\d+ is late`, body)
	assert.Contains(t, body, "https://wakeline.example/workflows/default/nightly-")
}
