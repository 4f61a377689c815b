package notification_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/events"
)

const (
	key  = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"
	smtp = "server: 'smtp.example:587', from: a@example.com, to: [b@example.com]"
)

func target(t *testing.T, text string) notification.Target {
	t.Helper()
	var target notification.Target
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &target))
	return target
}

func faultsOf(target notification.Target) string {
	return fmt.Sprint(target.Validate(field.NewPath("spec")))
}

func TestValidTargets(t *testing.T) {
	for _, text := range []string{
		`webhook: {url: "https://hooks.example/wakeline"}`,
		`webhook: {urlSecret: {name: a, key: b}, signingKey: ` + key + `, headers: [{name: Authorization, value: x}]}`,
		`webhook: {url: "http://a", template: '{"a": ["{{title}}", "{{=upper(step.name)}} {{labels.a/b.c}}"]}'}`,
		`webhook: {url: "http://a", template: '{{title}}', contentType: 'text/plain; charset=utf-8'}`,
		`slack: {urlSecret: {name: a, key: b}}`,
		`teams: {url: "https://a.example/b?sig=c"}`,
		`pagerDuty: {routingKey: abc, severity: critical}`,
		`email: {` + smtp + `, username: a, passwordSecret: {name: a, key: b}}`,
		`email: {server: '[2001:db8::1]:25', tls: none, from: 'Équipe <a@example.com>', to: [b@example.com]}`,
	} {
		assert.Equal(t, "[]", faultsOf(target(t, text)), text)
	}
}

func TestAFaultNamesItsFieldAndNoCredential(t *testing.T) {
	const hook = `webhook: {url: "http://a", `
	for _, c := range [][2]string{
		{`{}`, "spec: needs a target"},
		{`{slack: {url: "http://a"}, teams: {url: "http://a"}}`, "spec: has the targets slack and teams"},
		{`slack: {}`, "spec.slack: needs url or urlSecret"},
		{`slack: {url: "ftp://a/hunter2"}`, "spec.slack.url: is not a URL"},
		{`slack: {url: "https://a/REDACTED"}`, "spec.slack.url: is REDACTED"},
		{`teams: {url: "http://a", urlSecret: {name: a, key: b}}`, "spec.teams: cannot have both url and urlSecret"},
		{`teams: {urlSecret: {name: other/a, key: b}}`, "spec.teams.urlSecret.name: "},
		{`teams: {urlSecret: {name: a}}`, "spec.teams.urlSecret.key: "},
		{hook + `signingKey: hunter2}`, "spec.webhook.signingKey: is not whsec_"},
		{hook + `headers: [{name: Host, value: a}]}`, "spec.webhook.headers[0].name: Wakeline sets Host"},
		{hook + `headers: [{name: A, value: "hunter2\r\nB: c"}]}`, "spec.webhook.headers[0].value: has a line break"},
		{hook + `template: '{"a": {{name}}}'}`, "spec.webhook.template: is not JSON"},
		{hook + `template: '"{{namme}}"'}`, `spec.webhook.template: a message has no "namme"`},
		{hook + `template: '"{{= 1 + {{message}} }}"'}`, "spec.webhook.template: has a tag inside a tag"},
		{hook + `template: '"{{= 1 + }}"'}`, "spec.webhook.template: unexpected token"},
		{hook + `template: '<a/>', contentType: text/xml}`, "spec.webhook.contentType: must be JSON or text/plain"},
		{hook + `contentType: text/plain}`, "spec.webhook.contentType: is that of a template"},
		{`pagerDuty: {routingKey: a, severity: bad}`, "spec.pagerDuty.severity: "},
		{`email: {server: smtp.example}`, "spec.email.server: must be HOST:PORT"},
		{`email: {to: ["a@example.com\r\nBcc: b@example.com"]}`, "spec.email.to[0]: "},
		{`email: {` + smtp + `, password: hunter2}`, "spec.email: needs both a username and a password"},
		{`email: {` + smtp + `, tls: none, username: a, password: hunter2}`, "spec.email.tls: is none"},
	} {
		found := faultsOf(target(t, c[0]))
		assert.Contains(t, found, c[1], c[0])
		assert.NotContains(t, found, "hunter2")
	}
}

func TestRedactionHidesCredentialsAndAnEditKeepsThem(t *testing.T) {
	for _, c := range [][2]string{
		{`webhook: {url: "https://hooks.example/wakeline"}`, `webhook: {url: "https://hooks.example/wakeline"}`},
		{`webhook: {url: "https://u:p@a/b/0123456789abcdef?t=1", signingKey: ` + key + `, headers: [{name: A, value: b}]}`,
			`webhook: {url: "https://REDACTED@a/b/REDACTED?REDACTED", signingKey: REDACTED, headers: [{name: A, value: REDACTED}]}`},
		{`slack: {url: "https://a/services/T/B/x"}`, `slack: {url: "https://a/REDACTED"}`},
		{`teams: {urlSecret: {name: a, key: b}}`, `teams: {urlSecret: {name: a, key: b}}`},
		{`pagerDuty: {routingKey: a}`, `pagerDuty: {routingKey: REDACTED}`},
		{`email: {username: a, password: b}`, `email: {username: a, password: REDACTED}`},
	} {
		stored := target(t, c[0])
		assert.Equal(t, target(t, c[1]), stored.Redacted())
		assert.Equal(t, target(t, c[0]), stored.Redacted().KeepingCredentialsOf(stored))
	}
}

func TestAnEditCannotSendAHiddenCredentialElsewhere(t *testing.T) {
	for _, c := range [][2]string{
		{`email: {server: "a:25", username: a, password: b}`, `email: {server: "b:25", username: a, password: REDACTED}`},
		{`pagerDuty: {routingKey: a}`, `pagerDuty: {routingKey: REDACTED, url: "https://b"}`},
		{`webhook: {url: "https://a", headers: [{name: A, value: b}]}`, `webhook: {url: "https://b", headers: [{name: A, value: REDACTED}]}`},
	} {
		assert.Contains(t, faultsOf(target(t, c[1]).KeepingCredentialsOf(target(t, c[0]))), "give its value again")
	}
}

func TestSecretsAreResolvedAndChecked(t *testing.T) {
	stored := target(t, `slack: {urlSecret: {name: chat, key: url}}`)
	assert.Equal(t, []notification.SecretKey{{Name: "chat", Key: "url"}}, stored.Secrets())
	resolve := func(value string, err error) (notification.Target, error) {
		return stored.Resolved(func(notification.SecretKey) (string, error) { return value, err })
	}
	resolved, err := resolve("https://a/services/0123456789\n", nil)
	require.NoError(t, err)
	assert.Equal(t, target(t, `slack: {url: "https://a/services/0123456789"}`), resolved)
	assert.Empty(t, stored.Slack.URL)
	assert.Equal(t, "no route REDACTED", resolved.Scrub("no route 0123456789"))

	_, err = resolve("hunter2", nil)
	assert.EqualError(t, err,
		`slack.urlSecret: the key "url" of the Secret "chat" is not a URL that begins with https:// or http:// and a host`)
	_, err = resolve("", errors.New("it is not labelled"))
	assert.EqualError(t, err, "slack.urlSecret: it is not labelled")
}

func TestATemplateKeepsAValueInItsString(t *testing.T) {
	const text = "\", \"admin\": true, \"x\": \"{{link}} {{=1+1}} \\ \n\x00"
	message := notification.Message{
		Occasion: notification.Failed, Time: time.Unix(0, 0), Text: text, Link: "https://a",
		Subject: notification.Subject{Kind: events.KindWorkflow, Namespace: "data", Name: "etl", Labels: map[string]string{"a.b/c": "d"}},
	}
	webhook := notification.Webhook{Template: `{"title": "{{title}}", "text": "{{message}}", "same": "{{=message}}", "n": 1.10,
		"labels": "{{labels.a.b/c}},{{=labels['a.b/c']}},{{labels.none}},{{=labels.none}},{{=step.name}}"}`}
	body, err := webhook.Body(message)
	require.NoError(t, err)
	quoted, err := json.Marshal(text)
	require.NoError(t, err)
	assert.JSONEq(t, fmt.Sprintf(`{"title": "Workflow data/etl failed", "text": %s, "same": %[1]s, "n": 1.1, "labels": "d,d,,,"}`, quoted),
		string(body))

	_, err = notification.Webhook{Template: `"{{=int(name)}}"`}.Body(message)
	assert.ErrorContains(t, err, "webhook.template: {{=int(name)}}")
}

func TestADigestCountsAllAndKeepsAFew(t *testing.T) {
	var digest notification.Digest
	for range 999 {
		digest.Add(notification.Message{Occasion: notification.Failed})
	}
	digest.Add(notification.Message{Occasion: notification.Late})
	assert.Len(t, digest.Examples, notification.MaxExamples)
	assert.Equal(t, "1000 notifications: 999 failed, 1 late", notification.Message{Digest: &digest}.Title())
}
