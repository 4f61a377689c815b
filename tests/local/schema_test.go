package local

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func fromEnvironment(t *testing.T, variable string) string {
	if os.Getenv(variable) == "" {
		t.Skipf("%s is not set", variable)
	}
	return os.Getenv(variable)
}

// firstMessage gives an answer, or the first message of a stream.
func (m machine) firstMessage(method, address, body string) (status int, message any) {
	request, err := http.NewRequestWithContext(m.t.Context(), method, m.Client.Server+address, strings.NewReader(body))
	require.NoError(m.t, err)
	request.Header.Set("Authorization", "Bearer "+m.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(m.t, err)
	defer response.Body.Close() //nolint:errcheck // It is only read.
	require.NoError(m.t, json.NewDecoder(bufio.NewReader(response.Body)).Decode(&message), "%s %s", method, address)
	return response.StatusCode, message
}

// argoSwagger checks answers, and remembers which operations have had none.
type argoSwagger struct {
	machine
	compiler  *jsonschema.Compiler
	unchecked map[string]bool
}

func readSwagger(m machine, path string) argoSwagger {
	text, err := os.ReadFile(path)
	require.NoError(m.t, err)
	var document map[string]any
	require.NoError(m.t, json.Unmarshal(text, &document))
	// A field that Argo does not have is a fault, unless docs/api.md lists it.
	added := map[string]string{
		"WorkflowStatus": "earlierRuns expectedFinishAt due late approvals removal", "NodeStatus": "podName imageIDs", "Artifact": "size sha256",
		"EventResponse": "submitted", "Error": "faults",
	}
	for name, value := range document["definitions"].(map[string]any) {
		definition := value.(map[string]any)
		if properties, has := definition["properties"].(map[string]any); has {
			definition["additionalProperties"] = false
			for field := range strings.FieldsSeq(added[name[strings.LastIndex(name, ".")+1:]]) {
				properties[field] = map[string]any{}
			}
		}
		if strings.HasSuffix(name, ".WorkflowStatus") { // Argo sends null until the end, which its swagger does not say.
			properties := definition["properties"].(map[string]any)
			properties["finishedAt"] = map[string]any{"anyOf": []any{properties["finishedAt"], map[string]any{"type": "null"}}}
		}
		if name == "sync.SyncConfigType" || strings.HasSuffix(name, ".IntOrString") {
			clear(definition) // The swagger says string, where Argo sends a number.
		}
	}
	swagger := argoSwagger{m, jsonschema.NewCompiler(), map[string]bool{}}
	swagger.compiler.DefaultDraft(jsonschema.Draft4)
	require.NoError(m.t, swagger.compiler.AddResource("swagger.json", document))
	for route, operations := range document["paths"].(map[string]any) {
		for method := range operations.(map[string]any) {
			if route, isAPI := strings.CutPrefix(route, "/api/v1/"); isAPI {
				swagger.unchecked[strings.ToUpper(method)+" "+route] = true
			}
		}
	}
	return swagger
}

var placeholder = regexp.MustCompile(`{\w+}`)

// check calls an operation, with name for each of its path's parameters but the namespace.
func (s argoSwagger) check(operation, name, body string, wantStatus int) {
	method, address, _ := strings.Cut(operation, " ")
	route, _, _ := strings.Cut(address, "?")
	delete(s.unchecked, method+" "+route)
	address = placeholder.ReplaceAllString(strings.ReplaceAll(address, "{namespace}", "default"), name)
	status, answer := s.firstMessage(method, "/api/v1/"+address, body)
	assert.Equal(s.t, wantStatus, status, "%s: %v", operation, answer)
	response := map[bool]string{true: "200", false: "default"}[status == http.StatusOK]
	pointer := url.PathEscape(strings.ReplaceAll("/api/v1/"+route, "/", "~1"))
	schema, err := s.compiler.Compile(fmt.Sprintf("swagger.json#/paths/%s/%s/responses/%s/schema", pointer, strings.ToLower(method), response))
	require.NoError(s.t, err)
	assert.NoError(s.t, schema.Validate(answer), operation)
}

const waitingSpec = `{"entrypoint": "a", "templates": [{"name": "a", "suspend": {}}]}`

func TestAnswersFitArgosSwagger(t *testing.T) {
	path := fromEnvironment(t, "ARGO_SWAGGER")
	m := startDev(t)
	s := readSwagger(m, path)
	for _, example := range []string{"diamond", "loops", "artifacts", "hooks"} {
		m.run("submit", examples+example+".yaml", "--name", example)
	}
	m.Apply(`{kind: Workflow, metadata: {name: containers}, spec: {entrypoint: main, templates: [
  {name: main, steps: [[{name: daemon, template: daemon}], [{name: set, template: set}]]},
  {name: daemon, daemon: true, container: {image: a, command: [sleep, "600"]}},
  {name: set, containerSet: {containers: [{name: a, image: a, command: ["true"]}, {name: main, image: a, command: ["true"], dependencies: [a]}]}}]}}`)
	m.Apply("{kind: WorkflowTemplate, metadata: {name: build}, spec: " + waitingSpec + "}")
	m.Apply("{kind: WorkflowEventBinding, metadata: {name: push}, spec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: build}}}}")
	removed := string(m.Apply(onePod("removed", "ttlStrategy: {secondsAfterCompletion: 0},", "echo said; false")).Metadata.UID)
	m.Until(workflows, "removed", harness.Has[events.PodDeleted](1))
	s.checkStoredKinds()
	s.checkOperations()
	m.Finish("diamond")
	m.Finish("artifacts")
	m.Finish("containers")
	const one, archived, limit = "workflows/{namespace}/{name}", "archived-workflows/{uid}", "sync/{namespace}/{key}"
	for _, call := range [][3]string{
		{"GET workflows/{namespace}"}, {"GET " + one + "/log", "removed"}, {"GET " + one + "/{podName}/log", "removed"},
		{"GET workflow-events/{namespace}"}, {"GET stream/events/{namespace}"}, {"GET workflow-event-bindings/{namespace}"},
		{"GET archived-workflows?listOptions.limit=1&listOptions.fieldSelector=ext.showRemainingItemCount=true"},
		{"GET archived-workflows-label-keys"}, {"GET archived-workflows-label-values?listOptions.labelSelector=workflows.argoproj.io/phase"},
		{"GET " + archived, removed}, {"PUT " + archived + "/retry", removed}, {"PUT " + archived + "/resubmit", removed},
		{"POST workflows/{namespace}/submit", "", `{"resourceKind": "WorkflowTemplate", "resourceName": "build"}`},
		{"POST events/{namespace}/{discriminator}", "push", "{}"},
		{"POST sync/{namespace}", "", `{"type": "DATABASE", "key": "k", "limit": 1}`}, {"PUT " + limit, "k", `{"type": "DATABASE", "limit": 2}`},
		{"GET " + limit + "?type=DATABASE", "k"}, {"DELETE " + limit + "?type=DATABASE", "k"},
		{"GET info"}, {"GET userinfo"}, {"GET version"}, {"POST tracking/event", "", `{"name": "a"}`},
	} {
		s.check(call[0], call[1], call[2], http.StatusOK)
	}
	s.check("DELETE "+archived, removed, "", http.StatusBadRequest)
	s.check("GET "+one, "missing", "", http.StatusNotFound)
	s.check("POST workflows/{namespace}", "", `{"workflow": {}}`, http.StatusBadRequest)
	for operation := range s.unchecked {
		assert.Regexp(t, "sensors|event-sources", operation, "no answer was checked")
		s.check(operation, "a", "", http.StatusNotImplemented)
	}
}

func (s argoSwagger) checkStoredKinds() {
	const manifest = `{%q: {"metadata": {"name": "a"}, "spec": %s}}`
	template := fmt.Sprintf(manifest, "template", waitingSpec)
	for all, body := range map[string]string{
		"workflow-templates/{namespace}": template, "cluster-workflow-templates": template,
		"cron-workflows/{namespace}": fmt.Sprintf(manifest, "cronWorkflow", `{"schedules": ["0 0 1 1 *"], "workflowSpec": `+waitingSpec+"}"),
	} {
		one := all + "/{name}"
		for _, operation := range []string{"POST " + all + "/lint", "POST " + all, "PUT " + one} {
			s.check(operation, "a", body, http.StatusOK)
		}
		rest := []string{"GET " + all, "GET " + one, "DELETE " + one}
		if strings.HasPrefix(all, "cron") {
			rest = append([]string{"PUT " + one + "/suspend", "PUT " + one + "/resume"}, rest...)
		}
		for _, operation := range rest {
			s.check(operation, "a", "", http.StatusOK)
		}
	}
}

func (s argoSwagger) checkOperations() {
	const all, one = "workflows/{namespace}", "workflows/{namespace}/{name}"
	const body = `{"workflow": {"metadata": {"name": "a"}, "spec": ` + waitingSpec + "}}"
	s.check("POST "+all+"/lint", "a", body, http.StatusOK)
	s.check("POST "+all, "a", body, http.StatusOK)
	s.Until(workflows, "a", harness.Has[events.NodeStarted](1))
	for _, call := range [][2]string{
		{"PUT " + one + "/suspend"},
		{"PUT " + one + "/set", `{"nodeFieldSelector": "name=a", "message": "soon"}`}, {"PUT " + one + "/stop"}, {"PUT " + one + "/retry"},
		{"PUT " + one + "/terminate"}, {"PUT " + one + "/retry"}, {"PUT " + one + "/resume"},
		{"PUT " + one + "/resubmit"}, {"GET " + one}, {"DELETE " + one},
	} {
		s.check(call[0], "a", call[1], http.StatusOK)
	}
}

// closed makes a field that the schema does not have a fault.
func closed(schema *openapi3.SchemaRef) {
	if schema == nil || schema.Value.AdditionalProperties.Has != nil {
		return
	}
	if len(schema.Value.Properties) > 0 {
		schema.Value.AdditionalProperties.Has = new(false)
	}
	closed(schema.Value.Items)
	for _, property := range schema.Value.Properties {
		closed(property)
	}
}

func TestOwnAnswersFitTheServedDocument(t *testing.T) {
	m := startDev(t)
	_, text := m.request(http.MethodGet, "openapi.json", "")
	document, err := openapi3.NewLoader().LoadFromData([]byte(text))
	require.NoError(t, err)
	check := func(method, path, body string) int {
		name := map[bool]string{true: "Mutex%2Fa", false: "a"}[strings.HasPrefix(path, "/api/v1/locks")]
		address := placeholder.ReplaceAllString(strings.ReplaceAll(path, "{namespace}", "default"), name)
		status, answer := m.firstMessage(method, address, body)
		responses := document.Paths.Find(path).GetOperation(method).Responses
		response := responses.Default()
		if status == http.StatusOK {
			response = responses.Status(status)
		}
		schema := response.Value.Content.Get("application/json").Schema
		closed(schema)
		assert.NoError(t, schema.Value.VisitJSON(answer), "%s %s", method, path)
		return status
	}
	m.Apply(gate("a", "synchronization: {mutexes: [{name: a}]},"))
	m.Until(workflows, "a", harness.Has[events.LockAcquired](1))
	m.Apply("{kind: WorkflowTemplate, metadata: {name: a}, spec: {}}")
	m.Apply("{kind: ClusterWorkflowTemplate, metadata: {name: a}, spec: {}}")
	m.Apply(`{kind: CronWorkflow, metadata: {name: a}, spec: {schedules: ["0 0 1 1 *"], workflowSpec: ` + waitingSpec + "}}")
	const bindings = "/api/v1/workflow-event-bindings/{namespace}"
	const binding = `{"binding": {"metadata": {"name": "a"}, "spec": {"event": {"selector": "true"}, "submit": {"workflowTemplateRef": {"name": "a"}}}}}`
	for _, call := range [][3]string{
		{"POST", bindings + "/lint", binding}, {"POST", bindings, binding}, {"PUT", bindings + "/{name}", binding},
		{"POST", "/api/v1/cron-workflows/{namespace}/{name}/backfill", `{"start": "2020-01-01T00:00:00Z", "end": "2020-01-02T00:00:00Z"}`},
		{"GET", "/api/v1/locks/{namespace}/{name}"}, {"GET", "/api/v1/workflows/{namespace}/{name}/explain"},
		{"GET", "/api/v1/cron-workflows/{namespace}/{name}/history"}, {"DELETE", "/api/v1/caches/{namespace}/{name}"},
	} {
		assert.Equal(t, http.StatusOK, check(call[0], call[1], call[2]), call[1])
	}
	for path, item := range document.Paths.Map() {
		if item.Get != nil && item.Get.Responses.Status(http.StatusOK).Value.Content["application/json"] != nil {
			check(http.MethodGet, path, "")
		}
	}
	assert.Equal(t, http.StatusOK, check(http.MethodDelete, bindings+"/{name}", ""))
	assert.Equal(t, http.StatusNotFound, check(http.MethodDelete, bindings+"/{name}", ""))
}
