package local

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestASignedBodyStartsOneRunOfEachBinding(t *testing.T) {
	const clients = `{apiVersion: v1, kind: Secret, metadata: {name: argo-workflows-webhook-clients}, stringData: {
  hub: '{type: github, secret: shared}', bucket: '{type: bitbucketserver, secret: shared}', lab: '{type: gitlab, secret: shown}'}}`
	const body = `{"text": "pushed"}`
	m := startDev(t, "--local-objects", writeFile(t, "clients.yaml", clients))
	template := "{kind: WorkflowTemplate, metadata: {name: say}, spec: " + waitingSpec + "}"
	m.Apply(template)
	m.Apply(onEvents)
	signed := func(header, body string) http.Header {
		mac := hmac.New(sha256.New, []byte("shared"))
		mac.Write([]byte(body))
		return http.Header{header: {fmt.Sprintf("sha256=%x", mac.Sum(nil))}}
	}
	post := func(discriminator string, header http.Header, body string) (deliveries wire.Deliveries) {
		response, answer := m.SendWith(http.MethodPost, "/api/v1/events/default/"+discriminator, header, body)
		assert.Equal(t, http.StatusOK, response.Status, answer)
		assert.NoError(t, json.Unmarshal([]byte(answer), &deliveries))
		return deliveries
	}

	answers := make([]wire.Deliveries, 8)
	var senders sync.WaitGroup
	for i := range answers {
		header := signed("X-Hub-Signature-256", body)
		header.Set("X-GitHub-Delivery", fmt.Sprint(i))
		header.Set(wire.KeyHeader, fmt.Sprint(i))
		senders.Go(func() { answers[i] = post(fmt.Sprint("route", i), header, body) })
	}
	senders.Wait()
	var submitted, repeated []wire.Delivery
	for _, answer := range answers {
		submitted, repeated = append(submitted, answer.Submitted...), append(repeated, answer.AlreadySubmitted...)
	}
	require.Len(t, submitted, 1)
	assert.Len(t, repeated, len(answers)-1)
	assert.Len(t, m.liveWorkflows(), 1)

	again, name := wire.Deliveries{AlreadySubmitted: submitted}, submitted[0].Workflow
	assert.Equal(t, again, post("", signed("X-Hub-Signature", body), body), "as another client of the same secret")
	m.run("terminate", name)
	m.run("delete", name)
	assert.Equal(t, again, post("", signed("X-Hub-Signature-256", body), body), "after the run was deleted")
	harness.Eventually(t, "the run is purged", func() bool {
		response, _ := m.Send(http.MethodPost, "/api/v1/workflows/default/"+name+"/purge", "", "")
		return response.Status == http.StatusOK
	})
	m.Stop()
	m.Restart()
	assert.Equal(t, again, post("", signed("X-Hub-Signature-256", body), body), "after its history was purged")
	assert.Empty(t, m.liveWorkflows())

	m.Apply(strings.Replace(onEvents, "metadata: {name: say}", "metadata: {name: later}", 1))
	late := post("", signed("X-Hub-Signature-256", body), body)
	assert.Equal(t, submitted, late.AlreadySubmitted)
	assert.Len(t, late.Submitted, 1, "a binding that has not had the body takes it")
	assert.Len(t, post("", signed("X-Hub-Signature-256", body+" "), body+" ").Submitted, 2, "another body")
	for range 2 {
		assert.Len(t, post("", http.Header{"X-Gitlab-Token": {"shown"}}, body).Submitted, 2, "a body that is not signed")
	}
}
