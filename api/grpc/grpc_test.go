package grpc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/domain/spec"
)

func creation(metadata, settings string) string {
	return fmt.Sprintf(`{"namespace": "ours", "workflow": {"metadata": {%s}, "spec": {%s %s}}`, metadata, settings, waiting[1:])
}

func TestABadRequestIsToldWhatIsWrong(t *testing.T) {
	c, create := populated(t, "ours"), workflows+"CreateWorkflow"
	large := transcode.AppendText(nil, 1, strings.Repeat("a", spec.MaxManifestBytes))
	for message, got := range map[string]outcome{
		"namespace: is required":                  c.call(create, `{"workflow": {}}`),
		"name: is required":                       c.call(workflows+"DeleteWorkflow", `{"namespace": "ours"}`),
		"workflow: is required":                   c.call(create, `{"namespace": "ours"}`),
		"instanceID: not supported":               c.call(create, `{"namespace": "ours", "instanceID": "a"}`),
		`'é%' undefined`:                          c.call(create, creation(`"name": "a"`, `"onExit": "é%",`)),
		"is not the name of a namespace":          c.call(workflows+"ListWorkflows", `{"namespace": "a/b"}`),
		"the name holds NUL":                      c.call(workflows+"GetWorkflow", `{"namespace": "ours", "name": "a\u0000"}`),
		"logOptions.container: holds NUL":         c.call(workflows+"PodLogs", `{"namespace": "ours", "name": "job", "podName": "\u0000"}`),
		"listOptions.limit: must be from 0":       c.call(workflows+"ListWorkflows", `{"listOptions": {"limit": -1}}`),
		"listOptions.labelSelector: ":             c.call(workflows+"WatchWorkflows", `{"listOptions": {"labelSelector": "=="}}`),
		"logOptions.tailLines: must be from 0":    c.call(workflows+"PodLogs", `{"namespace": "ours", "name": "job", "logOptions": {"tailLines": -1}}`),
		"workflow.spec: unknown field number 100": c.callWith(create, frame([]byte{0x12, 5, 0x12, 3, 0xa0, 6, 1})),
		"must be one whole message":               c.callWith(create, append(frame(nil), frame(nil)...)),
		"the request must be":                     c.callWith(create, nil),
		"the request is over 8 MiB":               c.callWith(create, frame(large)),
		"is over 8 MiB as JSON":                   c.callWith(create, frame(transcode.AppendText(nil, 1, strings.Repeat("\x00", spec.MaxManifestBytes/5)))),
		"a stream is over 128 KiB":                c.call(workflows+"WatchWorkflows", `{"fields": "`+strings.Repeat("a", 128<<10)+`"}`),
	} {
		assert.Equal(t, app.CodeInvalid, got.code, message)
		assert.Contains(t, got.message, message)
	}
	for message, got := range map[string]outcome{
		"no such method":       c.callWith(workflows+"Missing", frame(nil)),
		"Argo Events":          c.callWith("/sensor.SensorService/ListSensors", frame(nil)),
		"cannot be compressed": c.callWith(create, []byte{1, 0, 0, 0, 0}),
		"kubectl manages":      c.callWith("/eventsource.EventSourceService/GetEventSource", frame(nil)),
	} {
		assert.Equal(t, app.CodeUnimplemented, got.code, message)
		assert.Contains(t, got.message, message)
	}
}

func TestACallThatAProxyHasDowngradedDoesNothing(t *testing.T) {
	c := populated(t, "ours")
	c.httpVersion = 1
	before, got := c.Store.All(), c.call(workflows+"CreateWorkflow", creation(`"name": "a"`, ""))
	assert.Contains(t, got.header.Get("Grpc-Message"), "ARGO_HTTP1=true")
	assert.Equal(t, before, c.Store.All())
}

func TestALongErrorFitsInTheTrailers(t *testing.T) {
	parameters := strings.Repeat(`{"name": "`+strings.Repeat("é", 50)+`"},`, 99)
	got := populated(t, "ours").call(workflows+"CreateWorkflow", creation(`"name": "a"`, `"arguments": {"parameters": [`+parameters+`{}]},`))
	assert.Contains(t, got.message, "é")
	assert.Contains(t, got.message, "cut short")
}

func TestAManifestsWarningsAreInTheHeaders(t *testing.T) {
	got := populated(t, "ours").call(workflows+"LintWorkflow", creation(`"name": "a"`, `"arguments": {"parameters": [{"name": "p"}]},`))
	assert.Zero(t, got.code, got.message)
	assert.Contains(t, got.header.Get("Warning"), "spec.arguments.parameters[0]")
}

func TestAKeyMakesOneWorkflow(t *testing.T) {
	c, request := populated(t, "ours").with("Idempotency-Key", "once"), creation(`"generateName": "a-"`, "")
	first, second := c.call(workflows+"CreateWorkflow", request), c.call(workflows+"CreateWorkflow", request)
	require.Zero(t, first.code, first.message)
	assert.Equal(t, gjson.Get(first.answer, "metadata.uid").Str, gjson.Get(second.answer, "metadata.uid").Str)
	assert.Contains(t, c.call(workflows+"CreateWorkflow", creation(`"generateName": "b-"`, "")).message, "was used for another request")
}

func TestADeletesOptionsCount(t *testing.T) {
	c := populated(t, "ours")
	remove := func(options string) app.Code {
		return c.call(workflows+"DeleteWorkflow", `{"namespace": "ours", "name": "job", "deleteOptions": {`+options+`}}`).code
	}
	before := c.Store.All()
	assert.Zero(t, remove(`"dryRun": ["All"]`))
	assert.Equal(t, app.CodeAborted, remove(`"preconditions": {"uid": "`+runUID+`"}`))
	assert.Equal(t, app.CodeAborted, remove(`"preconditions": {"resourceVersion": "999"}`))
	assert.Equal(t, before, c.Store.All())
}

func TestCallsCountTowardsTheSameLimitsAsRequests(t *testing.T) {
	c := newClient(t, apptest.Options{Limits: app.Limits{OpenRequests: 1}})
	identity, err := c.Callers.ByToken(t.Context(), "here", apptest.AdminToken)
	require.NoError(t, err)
	_, leave, err := c.Callers.Admit(identity)
	require.NoError(t, err)
	assert.Equal(t, app.CodeExhausted, c.call("/info.InfoService/GetInfo", "{}").code)
	leave()
	assert.Zero(t, c.call("/info.InfoService/GetInfo", "{}").code)
}
