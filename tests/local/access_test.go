package local

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const (
	ourAdmin, ourSubmitter, theirViewer = "token-of-our-own-admin", "token-of-our-submitter", "token-of-their-viewer"

	teams = `
tokens:
- {name: our-admin, token: ` + ourAdmin + `, role: admin, namespaces: [ours]}
- {name: controller, token: ` + ourSubmitter + `, role: submitter, namespaces: [ours]}
- {name: their-viewer, token: ` + theirViewer + `, role: viewer, namespaces: [theirs]}
`
	approved = `{kind: WorkflowTemplate, metadata: {name: say}, spec: {entrypoint: main, arguments: {parameters: [{name: text, value: hello}]},
  templates: [{name: main, container: {image: a, command: [test, "{{workflow.parameters.text}}", "=", right]}}]}}`
	onEvents = `{kind: WorkflowEventBinding, metadata: {name: say}, spec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: say},
  arguments: {parameters: [{name: text, valueFrom: {event: 'payload.text + toJSON(metadata)'}}]}}}}`
)

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestASubmitterRunsTemplatesUnderItsOwnName(t *testing.T) {
	m := startDev(t, "--access-file", writeFile(t, "access.yaml", teams))
	submitter := m.As(ourSubmitter, "ours")
	_, err := submitter.TryApply(approved)
	assert.EqualError(t, err, `Permission denied: token:controller may not create workflowtemplates in namespace "ours"`)
	shared := strings.Replace(approved, "WorkflowTemplate", "ClusterWorkflowTemplate", 1)
	_, err = m.As(ourAdmin, "ours").TryApply(shared)
	assert.ErrorContains(t, err, "Permission denied")
	m.Apply(shared)

	run := submitter.Apply("{kind: Workflow, metadata: {name: run, labels: {" + spec.LabelCreator + "-email: forged}}, spec: {workflowTemplateRef: {name: say, clusterScope: true}}}")
	assert.Equal(t, "controller", run.Metadata.Labels[spec.LabelCreator])
	assert.NotContains(t, run.Metadata.Labels, spec.LabelCreator+"-email")
	_, history := submitter.Finish("run")
	assert.Equal(t, "token:controller", history[0].Actor)
	response, _ := submitter.Send(http.MethodPost, "/api/v1/workflows/ours/run/purge", "", "")
	assert.Equal(t, http.StatusForbidden, response.Status)
}

func TestWebhooksGetInByTheirSignatureAndLeaveNoCredentialBehind(t *testing.T) {
	const secret, body = "the-hooks-own-secret", `{"text": "pushed"}`
	clients := "{apiVersion: v1, kind: Secret, metadata: {name: argo-workflows-webhook-clients}, stringData: {broken: '[', empty: 'type: gitlab'"
	for _, host := range []string{"github", "gitlab", "bitbucket", "bitbucketserver"} {
		clients += fmt.Sprintf(", %s: '{type: %[1]s, secret: %s-%[1]s}'", host, secret)
	}
	m := startDev(t, "--log-level", "debug", "--access-file", writeFile(t, "access.yaml", teams), "--local-objects", writeFile(t, "clients.yaml", clients+"}}"))
	ours := m.As(ourAdmin, "ours")
	ours.Apply(approved)
	ours.Apply(onEvents)
	sign := func(host string) string {
		mac := hmac.New(sha256.New, []byte(secret+"-"+host))
		mac.Write([]byte(body))
		return fmt.Sprintf("sha256=%x", mac.Sum(nil))
	}
	var said string
	post := func(header http.Header, body string) int {
		response, answer := m.SendWith(http.MethodPost, "/api/v1/events/ours/", header, body)
		said += answer
		return response.Status
	}
	// The feed holds an event back while any earlier transaction is open.
	awaitSubmissionBy := func(actor string) {
		harness.Eventually(t, "the feed has a submission by "+actor, func() bool {
			_, audit := m.Send(http.MethodGet, "/api/v1/audit/ours?actor="+actor, "", "")
			return strings.Contains(audit, "WorkflowSubmitted")
		})
	}
	for host, proof := range map[string][2]string{
		"github": {"X-Hub-Signature-256", sign("github")}, "bitbucketserver": {"X-Hub-Signature", sign("bitbucketserver")},
		"gitlab": {"X-Gitlab-Token", secret + "-gitlab"}, "bitbucket": {"X-Hook-Uuid", secret + "-bitbucket"},
	} {
		assert.Equal(t, http.StatusOK, post(http.Header{proof[0]: {proof[1]}}, body), host)
		assert.Equal(t, http.StatusUnauthorized, post(http.Header{proof[0]: {proof[1] + "0"}}, body), host)
		awaitSubmissionBy("webhook:system:serviceaccount:ours:" + host)
	}
	signed := http.Header{"X-Hub-Signature-256": {sign("github")}}
	assert.Equal(t, http.StatusUnauthorized, post(signed, `{"text": "changed"}`))
	assert.Equal(t, http.StatusBadRequest, post(signed, strings.Repeat(" ", 2<<20+1)))
	response, _ := m.SendWith(http.MethodPost, "/api/v1/workflows/ours", signed, body)
	assert.Equal(t, http.StatusUnauthorized, response.Status, "a signature is good for events alone")

	assert.Equal(t, http.StatusOK, post(http.Header{"Authorization": {"Bearer " + ourSubmitter}, "X-Original": {ourSubmitter}}, body))
	assert.Equal(t, http.StatusForbidden, post(http.Header{"Authorization": {"Bearer " + theirViewer}}, body))
	assert.Equal(t, http.StatusUnauthorized, post(http.Header{"Authorization": {"Bearer " + ourAdmin + "0"}}, body))
	awaitSubmissionBy("token:controller")
	_, stored := m.Send(http.MethodGet, "/api/v1/audit-stream/", "", "")
	require.Contains(t, stored, "pushed")
	for _, credential := range []string{secret, sign("github"), ourAdmin, ourSubmitter, theirViewer} {
		assert.NotContains(t, said+stored+m.Log(), credential)
	}
}

func TestStrictModeHoldsOnEveryPath(t *testing.T) {
	m, port := newMachine(t), harness.FreePort(t)
	flags := []string{"dev", "--data-dir", m.dataDir, "--listen", fmt.Sprint("127.0.0.1:", port)}
	m.Server = harness.Start(t, port, "default", flags...)
	const cron = "{kind: CronWorkflow, metadata: {name: %s}, spec: {schedules: ['0 0 1 1 *'], workflowSpec: {workflowTemplateRef: {name: say}, %s}}}"
	m.Apply(approved)
	m.Apply(fmt.Sprintf(cron, "earlier", "serviceAccountName: root"))
	m.Apply(onePod("inline", "", "exit 1"))
	m.Finish("inline")
	m.Stop()
	m.Server = harness.Start(t, port, "default", append(flags, "--strict")...)

	m.Apply("{kind: Workflow, metadata: {name: run}, spec: {workflowTemplateRef: {name: say}, arguments: {parameters: [{name: text, value: wrong}]}}}")
	m.Finish("run")
	const from = `POST workflows/default/submit {"resourceKind": "WorkflowTemplate", "resourceName": "say", "submitOptions": `
	for request, field := range map[string]string{
		from + `{"serviceAccount": "root"}}`:      "spec.serviceAccountName",
		from + `{"entryPoint": "main"}}`:          "spec.entrypoint",
		from + `{"parameters": ["other=1"]}}`:     "spec.arguments.parameters[0].name",
		from + `{"parameters": ["text={{=1}}"]}}`: "spec.arguments.parameters[0].value",
		`POST workflows/default/submit {"resourceKind": "CronWorkflow", "resourceName": "earlier"}`: "spec.serviceAccountName",
		`PUT workflows/default/inline/resubmit {}`:                                                  "spec.workflowTemplateRef",
		`PUT workflows/default/inline/retry {}`:                                                     "spec.workflowTemplateRef",
		`PUT workflows/default/run/resubmit {"parameters": ["text={{=1}}"]}`:                        ".value",
		`PUT workflows/default/run/retry {"parameters": ["text={{=1}}"]}`:                           ".value",
	} {
		parts := strings.SplitN(request, " ", 3)
		status, answer := m.request(parts[0], parts[1], parts[2])
		assert.Equal(t, http.StatusBadRequest, status, request)
		assert.Contains(t, answer, field+": strict mode", request)
	}
	_, err := m.TryApply(onePod("another", "", "true"))
	assert.ErrorContains(t, err, "only stored templates run")
	_, err = m.TryApply(fmt.Sprintf(cron, "later", "podSpecPatch: '{}'"))
	assert.ErrorContains(t, err, "spec.workflowSpec.podSpecPatch: strict mode")
	m.Apply(fmt.Sprintf(cron, "later", "arguments: {parameters: [{name: text, value: '{{workflow.scheduledTime}}'}]}"))

	status, answer := m.request(http.MethodPost, "cron-workflows/default/earlier/backfill", `{"start": "2024-12-30T00:00:00Z", "end": "2025-01-03T00:00:00Z"}`)
	require.Equal(t, http.StatusOK, status, answer)
	ticks := m.Until(events.KindCron, "earlier", harness.Has[events.CronTickFailed](1))
	assert.Contains(t, harness.Of[events.CronTickFailed](ticks)[0].Error, "spec.serviceAccountName: strict mode")

	m.Apply(onEvents)
	status, answer = m.request(http.MethodPost, "events/default/", `{"text": "{{=1}}"}`)
	assert.Equal(t, http.StatusOK, status, "an event's text is data: %s", answer)
	m.run("retry", "run", "-p", "text=right")
	finished, _ := m.Finish("run")
	assert.Equal(t, events.Succeeded, finished.Phase)
}

// harness.WriteCertificate makes one for this machine that is its own authority.
func TestTLSReachesTheShimAndTheCLIAndFollowsItsFiles(t *testing.T) {
	m, address := newMachine(t), fmt.Sprint("127.0.0.1:", harness.FreePort(t))
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	secure := &client.Client{Server: "https://" + address, Token: "test", Namespace: "default", Transport: harness.WriteCertificate(t, certFile, keyFile)}
	m.Server = harness.StartFor(t, secure, "dev", "--data-dir", m.dataDir, "--listen", address, "--tls-cert", certFile, "--tls-key", keyFile, "--callback-ca-file", certFile)
	m.Apply(`{kind: Workflow, metadata: {name: large}, spec: {entrypoint: main, templates: [{name: main,
  container: {image: a, command: [sh, -c, "seq 10000 >/tmp/out"]}, outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}}]}}`)
	status, _ := m.Finish("large")
	assert.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Equal(t, "large\n", m.run("list", "-o", "name", "--ca-file", certFile))
	output, _ := m.try("", "list")
	assert.Contains(t, output, "certificate")

	secure.Transport = harness.WriteCertificate(t, certFile, keyFile)
	harness.Eventually(t, "the new certificate is served", func() bool {
		_, err := m.Get(t.Context(), workflows, "large")
		return err == nil
	})
}

func TestAReaderThatStopsHoldsBackNobodyElse(t *testing.T) {
	m := startDev(t)
	for _, route := range []string{"workflow-events/default", "audit-stream/default?follow=true"} {
		stalled, err := net.Dial("tcp", strings.TrimPrefix(m.Client.Server, "http://"))
		require.NoError(t, err)
		defer stalled.Close() //nolint:errcheck // It is never read.
		_, err = fmt.Fprintf(stalled, "GET /api/v1/%s HTTP/1.1\r\nHost: wakeline\r\nAuthorization: Bearer %s\r\n\r\n", route, m.Token)
		require.NoError(t, err)
	}
	// Together these are more than the sockets' buffers hold.
	const count = 24
	for i := range count {
		m.Apply(fmt.Sprintf("{kind: Workflow, metadata: {name: w%d}, spec: {entrypoint: m, arguments: {parameters: [{name: p, value: %s}]}, templates: [{name: m, suspend: {}}]}}",
			i, strings.Repeat("x", 512<<10)))
	}
	seen, all := map[string]bool{}, fmt.Errorf("all are seen")
	err := client.Stream(t.Context(), m.Client, "/api/v1/workflow-events/default", nil, func(event struct{ Object spec.Header }) error {
		seen[event.Object.Metadata.Name] = true
		return map[bool]error{true: all}[len(seen) == count]
	})
	assert.ErrorIs(t, err, all)
}

func TestAnEarlierRunsArtifactIsServedAsAFileThatCannotRun(t *testing.T) {
	m := startDev(t)
	m.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, arguments: {parameters: [{name: run, value: first}]}, templates: [{name: main,
  container: {image: a, command: [sh, -c, "echo '<script>{{workflow.parameters.run}}</script>' >/tmp/out; exit 1"]},
  outputs: {artifacts: [{name: page, path: /tmp/out, archive: {none: {}}, s3: {key: "{{workflow.parameters.run}}.html"}}]}}]}}`)
	m.Finish("job")
	m.run("retry", "job", "-p", "run=second")
	m.Finish("job")
	for query, run := range map[string]string{"": "second", "?run=1": "first", "?run=2": "second"} {
		response, content := m.Send(http.MethodGet, "/artifact-files/default/workflows/job/job/outputs/page"+query, "", "")
		assert.Equal(t, "<script>"+run+"</script>\n", content)
		assert.Equal(t, []string{"application/octet-stream", "nosniff"}, []string{response.Header.Get("Content-Type"), response.Header.Get("X-Content-Type-Options")})
		assert.Contains(t, response.Header.Get("Content-Security-Policy"), "sandbox;")
	}
}

func TestASharedLockNamesNoWorkflowOfAnotherNamespace(t *testing.T) {
	m := startDev(t, "--access-file", writeFile(t, "access.yaml", teams), "--shared-lock-namespaces", "theirs")
	ours := m.As(ourAdmin, "ours")
	ours.Apply(`{kind: Workflow, metadata: {name: merger}, spec: {entrypoint: main, synchronization: {mutexes: [{name: m, namespace: theirs}]},
  templates: [{name: main, suspend: {}}]}}`)
	ours.Until(workflows, "merger", harness.Has[events.LockAcquired](1))
	viewer := m.As(theirViewer, "theirs")
	locks, err := viewer.List(t.Context(), events.KindLock, nil)
	require.NoError(t, err)
	require.Len(t, locks.Items, 1)
	one := viewer.Route(events.KindLock, locks.Items[0].Metadata.Name)
	for _, path := range []string{viewer.Route(events.KindLock), one, one + "?at=1", one + "/history", "/api/v1/audit/theirs", "/api/v1/audit-stream/theirs"} {
		harness.Eventually(t, path+" names the holder to admin", func() bool {
			_, said := m.Send(http.MethodGet, path, "", "")
			return strings.Contains(said, "ours/merger")
		})
		_, said := viewer.Send(http.MethodGet, path, "", "")
		assert.Contains(t, said, "a workflow of another namespace", path)
		assert.NotContains(t, said, "merger", path)
	}
}
