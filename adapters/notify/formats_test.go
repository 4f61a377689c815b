package notify

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wakeline/wakeline/domain/notification"
)

func targetsAt(url string) map[string]notification.Target {
	return map[string]notification.Target{
		"cloudevent": webhookAt(url),
		"slack":      {Slack: &notification.Chat{URL: url}},
		"teams":      {Teams: &notification.Chat{URL: url}},
		"pagerduty":  {PagerDuty: &notification.PagerDuty{URL: url, RoutingKey: "R0123"}},
	}
}

// sent gives the bodies that arrive, having checked them against the format.
func sent(t *testing.T, format string, message notification.Message) []gjson.Result {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("testdata/" + format + ".json")
	require.NoError(t, err)
	hook := receive(t, nil)
	require.Empty(t, newSender(t, "127.0.0.1").Send(t.Context(), targetsAt(hook.URL)[format], message).Error)

	var bodies []gjson.Result
	for _, request := range hook.all() {
		body, err := jsonschema.UnmarshalJSON(bytes.NewReader(request.body))
		require.NoError(t, err)
		require.NoError(t, schema.Validate(body))
		bodies = append(bodies, gjson.ParseBytes(request.body))
	}
	require.NotEmpty(t, bodies)
	return bodies
}

func joined(texts gjson.Result) string {
	var all strings.Builder
	for _, text := range texts.Array() {
		all.WriteString(text.String())
	}
	return all.String()
}

func TestEveryMessageFitsEveryFormat(t *testing.T) {
	long := withText(strings.Repeat(`"\`, 50_000))
	long.Name, long.Incident = strings.Repeat("n", 253), strings.Repeat("i", 300)
	lines := failure()
	lines.Log = strings.Repeat("a\n", 50_000)
	sample := notification.Message{ID: "t-1", Occasion: notification.Test, Time: failure().Time, Notifier: "data/on-call"}
	for format, maxBytes := range map[string]int{"cloudevent": 64 << 10, "slack": 40_000, "teams": 28_000, "pagerduty": 512_000} {
		messages := []notification.Message{failure(), sample, long, lines, withText(markup), withText("\x00\x1b\xff"), withText("")}
		if targetsAt("")[format].IsReadByPeople() {
			messages = append(messages, digestOf(long, 1000), digestOf(sample, 2))
		}
		for i, message := range messages {
			assert.Less(t, len(sent(t, format, message)[0].Raw), maxBytes, "%s, message %d", format, i)
		}
	}
}

func TestACloudEventHoldsTheMessage(t *testing.T) {
	assert.JSONEq(t, `{
		"specversion": "1.0", "id": "m-1", "source": "/wakeline/notifiers/data/on-call", "type": "io.wakeline.failed",
		"subject": "data/etl-1", "time": "2026-03-01T02:00:00Z", "datacontenttype": "application/json"
	}`, sent(t, "cloudevent", failure())[0].Get("{specversion,id,source,type,subject,time,datacontenttype}").Raw)
	assert.Equal(t, markup, sent(t, "cloudevent", withText(markup))[0].Get("data.step.message").String())
}

func TestTheSignatureIsThatOfStandardWebhooks(t *testing.T) {
	// The key, the ID, the time, the body and the signature are the test vector of that standard's libraries.
	const key, signature = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	webhook := notification.Webhook{SigningKey: key + " " + key, Template: `{"test": 2432232314}`}
	request, err := webhookRequest(webhook, notification.Message{ID: "msg_p5jXN8AQM9LWM0D4loKWxJek"}, time.Unix(1614265330, 0))
	require.NoError(t, err)
	assert.Equal(t, signature+" "+signature, request.header.Get("webhook-signature"))
}

func TestATemplateIsSentSignedWithItsHeaders(t *testing.T) {
	hook := receive(t, nil)
	target := notification.Target{Webhook: &notification.Webhook{
		URL: hook.URL, SigningKey: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", Template: `{"why": "{{step.message}}"}`,
		Headers: []notification.Header{{Name: "Authorization", Value: "Bearer a"}},
	}}
	require.Empty(t, newSender(t, "127.0.0.1").Send(t.Context(), target, withText(markup)).Error)

	request := hook.only(t)
	assert.Equal(t, map[string]any{"why": markup}, gjson.ParseBytes(request.body).Value())
	assert.Equal(t, "application/json", request.Header.Get("Content-Type"))
	assert.Equal(t, "Bearer a", request.Header.Get("Authorization"))
	keys, err := target.Webhook.SigningKeys()
	require.NoError(t, err)
	content := request.Header.Get("webhook-id") + "." + request.Header.Get("webhook-timestamp") + "." + string(request.body)
	assert.Equal(t, signatures(keys, content), request.Header.Get("webhook-signature"))

	target.Webhook.Template = `"{{=asInt(name)}}"`
	outcome := newSender(t, "127.0.0.1").Send(t.Context(), target, failure())
	assert.True(t, outcome.Permanent)
	assert.Contains(t, outcome.Error, "webhook.template")
	assert.Empty(t, hook.all())
}

func TestSlack(t *testing.T) {
	const lines = "blocks.0.elements.0.elements"
	body := sent(t, "slack", failure())[0]
	assert.Equal(t, "Workflow data/etl-1 failed\nStep: load\nCause: PodFailed\nReason: out of memory\nCron: etl\n"+
		"Time: 2026-03-01 02:00:00 UTC\nOpen in Wakeline", joined(body.Get(lines+".#.text")))
	assert.Equal(t, "reading\nKilled\n", body.Get("blocks.0.elements.1.elements.0.text").String())

	body = sent(t, "slack", withText(markup))[0]
	assert.Contains(t, joined(body.Get(lines+".#.text")), "Reason: "+markup+"\n")
	assert.Equal(t, link, joined(body.Get(lines+".#.url")), "the only link is Wakeline's")

	digest := joined(sent(t, "slack", digestOf(failure(), 1000))[0].Get(lines + ".#.text"))
	assert.Contains(t, digest, "1000 notifications: 1000 failed")
	assert.Equal(t, 10, strings.Count(digest, "• Workflow data/etl-1 failed: load: out of memory"))
	assert.Contains(t, digest, "and 990 more")
}

func TestTeams(t *testing.T) {
	const texts = "body.#.inlines.#.text|@flatten"
	card := sent(t, "teams", failure())[0].Get("attachments.0.content")
	assert.JSONEq(t, `["Workflow data/etl-1 failed", "Step: ", "load", "Cause: ", "PodFailed", "Reason: ", "out of memory",
		"Cron: ", "etl", "Time: ", "2026-03-01 02:00:00 UTC", "reading", "Killed"]`, card.Get(texts).Raw)
	assert.Equal(t, link, card.Get("actions.0.url").String())

	card = sent(t, "teams", withText(markup))[0].Get("attachments.0.content")
	assert.Contains(t, strings.ReplaceAll(joined(card.Get(texts)), "\u200b", ""), "Reason: "+markup)
}

func TestPagerDutyOpensAndResolves(t *testing.T) {
	assert.JSONEq(t, `{"summary": "Workflow data/etl-1 failed: load: out of memory", "severity": "error", "source": "data/etl-1"}`,
		sent(t, "pagerduty", failure())[0].Get("payload.{summary,severity,source}").Raw)

	for _, c := range []struct {
		occasion notification.Occasion
		incident string
		resolves []string
		want     []string
	}{
		{notification.Failed, "a", nil, []string{"trigger a"}},
		{notification.Failed, "a", []string{"late"}, []string{"trigger a", "resolve late"}},
		{notification.Recovered, "", []string{"a", "b"}, []string{"resolve a", "resolve b"}},
		{notification.Recovered, "a", nil, []string{"resolve a"}},
		{notification.Succeeded, "", []string{"late"}, []string{"resolve late"}},
		{notification.Succeeded, "", nil, []string{"trigger m-1"}},
		{notification.Test, "", nil, []string{"trigger m-1", "resolve m-1"}},
	} {
		message := failure()
		message.Occasion, message.Incident, message.Resolves = c.occasion, c.incident, c.resolves
		var got []string
		for _, event := range sent(t, "pagerduty", message) {
			got = append(got, event.Get("event_action").String()+" "+event.Get("dedup_key").String())
		}
		assert.Equal(t, c.want, got, c.occasion)
	}

	requests, err := pagerDutyRequests(notification.PagerDuty{RoutingKey: "R", Severity: "critical"}, failure())
	require.NoError(t, err)
	assert.Equal(t, "https://events.pagerduty.com/v2/enqueue", requests[0].url)
	assert.Equal(t, "critical", gjson.GetBytes(requests[0].body, "payload.severity").String())
}
