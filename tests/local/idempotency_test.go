package local

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
)

// keyed gives the UID of the workflow that a request is answered with, or its error.
func (m machine) keyed(key, method, route, body string) string {
	request, err := http.NewRequestWithContext(m.t.Context(), method, m.Client.Server+"/api/v1/"+route, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.Header = http.Header{"Authorization": {"Bearer " + m.Token}, wire.KeyHeader: {key}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	var answer struct {
		client.Object
		Message string `json:"message"`
	}
	assert.NoError(m.t, errors.Join(json.NewDecoder(response.Body).Decode(&answer), response.Body.Close()))
	return cmp.Or(string(answer.Metadata.UID), answer.Message)
}

func (m machine) liveWorkflows() []client.Object {
	list, err := m.List(m.t.Context(), workflows, nil)
	require.NoError(m.t, err)
	return list.Items
}

func TestAKeyMakesOneWorkflow(t *testing.T) {
	m := startDev(t)
	m.Apply("{kind: WorkflowTemplate, metadata: {name: stored}, spec: " + waitingSpec + "}")
	old := string(m.Apply(gate("old", "")).Metadata.UID)
	m.run("terminate", "old")
	m.run("delete", "old")
	const create = `{"workflow": {"metadata": {"generateName": "a-"}, "spec": ` + waitingSpec + "}}"
	requests, made := map[string][3]string{
		"create":   {"POST", "workflows/default", create},
		"named":    {"POST", "workflows/default", strings.Replace(create, `"generateName": "a-"`, `"name": "a"`, 1)},
		"submit":   {"POST", "workflows/default/submit", `{"resourceKind": "WorkflowTemplate", "resourceName": "stored"}`},
		"resubmit": {"PUT", "workflows/default/old/resubmit"},
		"archived": {"PUT", "archived-workflows/" + old + "/resubmit"},
		"retry":    {"PUT", "archived-workflows/" + old + "/retry"},
	}, map[string]string{}
	for key, request := range requests {
		var racing sync.WaitGroup
		answers := make([]string, 8)
		for i := range answers {
			racing.Go(func() { answers[i] = m.keyed(key, request[0], request[1], request[2]) })
		}
		racing.Wait()
		made[key] = answers[0]
		for _, answer := range answers {
			require.Equal(t, made[key], answer, key)
		}
	}
	live := m.liveWorkflows()
	require.Len(t, live, len(requests), "%v", made)

	for _, workflow := range live {
		require.NoError(t, m.Delete(t.Context(), workflows, workflow.Metadata.Name))
	}
	m.run("template", "delete", "stored")
	m.crash()
	for key, request := range requests {
		assert.Equal(t, made[key], m.keyed(key, request[0], request[1], request[2]), key)
	}
	assert.Empty(t, m.liveWorkflows())
	assert.Contains(t, m.keyed("named", "POST", "workflows/default", create), `was used for another request, which made the workflow "a"`)
	assert.Contains(t, m.keyed(strings.Repeat("k", 256), "POST", "workflows/default", create), "over 255 bytes")
	assert.Regexp(t, "^[-0-9a-f]{36}$", m.keyed("named", "POST", "workflows/other", create), "a key is its namespace's")

	status, answer := m.request(http.MethodPost, "workflows/default/a/purge", "")
	require.Equal(t, http.StatusOK, status, answer)
	m.keyed("named", "POST", "workflows/default", create)
	assert.Len(t, m.liveWorkflows(), 1, "a key is forgotten with its history")
}

func TestAKeyMakesOneWorkflowForEachBinding(t *testing.T) {
	m := startDev(t)
	m.Apply("{kind: WorkflowTemplate, metadata: {name: stored}, spec: " + waitingSpec + "}")
	for _, name := range []string{"a", "b"} {
		m.Apply("{kind: WorkflowEventBinding, metadata: {name: " + name + "}, spec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: stored}}}}")
	}
	_, first := m.request(http.MethodPost, "events/default/push?idempotencyKey=k", "{}")
	_, again := m.request(http.MethodPost, "events/default/push?idempotencyKey=k", "{}")
	assert.Equal(t, first, again)
	assert.Contains(t, m.keyed("k", http.MethodPost, "events/default/push", "[]"), "was used for another request")
	assert.Len(t, m.liveWorkflows(), 2)
}

func TestSubmitRepeatsARequestWhoseAnswerWasLost(t *testing.T) {
	m := startDev(t)
	target, err := url.Parse(m.Client.Server)
	require.NoError(t, err)
	var submissions atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.Method == http.MethodPost && submissions.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	lossy := httptest.NewServer(proxy)
	defer lossy.Close()
	m.run("submit", examples+"approval.yaml", "--generate-name", "a-", "--server", lossy.URL, "--token", m.Token)
	assert.EqualValues(t, 2, submissions.Load())
	assert.Len(t, m.liveWorkflows(), 1)

	again := func() string {
		return m.run("submit", examples+"approval.yaml", "--generate-name", "b-", "--idempotency-key", "k")
	}
	assert.Equal(t, again(), again())
}
