package grpc_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

type route struct{ verb, pattern string }

// routesOfMethods pairs each method of Argo's with its route, as its swagger does.
func routesOfMethods(t *testing.T) map[string]route {
	if os.Getenv("ARGO_SWAGGER") == "" {
		t.Skip("ARGO_SWAGGER is not set")
	}
	encoded, err := os.ReadFile(os.Getenv("ARGO_SWAGGER"))
	require.NoError(t, err)
	var swagger struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	require.NoError(t, json.Unmarshal(encoded, &swagger))
	paths := map[string]string{}
	for path := range transcode.Methods() {
		_, name, _ := strings.Cut(path, ".")
		paths[strings.Replace(name, "/", "_", 1)] = path
	}
	routes := map[string]route{}
	for pattern, byVerb := range swagger.Paths {
		for verb, operation := range byVerb {
			// Artifacts have no methods, and the other two are Argo Events'.
			service, _, _ := strings.Cut(operation.OperationID, "_")
			if !slices.Contains([]string{"ArtifactService", "SensorService", "EventSourceService"}, service) {
				require.Contains(t, paths, operation.OperationID)
				routes[paths[operation.OperationID]] = route{strings.ToUpper(verb), pattern}
			}
		}
	}
	return routes
}

const runUID = "6f1d2c3b-0a4e-4c5d-8e7f-9a0b1c2d3e4f"

// populated has an object of each kind named job, and a finished workflow of runUID.
func populated(t *testing.T, namespace string) client {
	c := newClient(t, apptest.Options{})
	job, ended := app.Ref{Namespace: namespace, Name: "job"}, app.Ref{Namespace: namespace, Name: "ended", UID: runUID}
	c.Apply(events.KindWorkflow, job, "{spec: "+apptest.Waiting+"}")
	c.Apply(events.KindTemplate, job, "{spec: "+apptest.Waiting+"}")
	c.Apply(events.KindClusterTemplate, app.Ref{Name: "job"}, "{spec: "+apptest.Waiting+"}")
	c.Apply(events.KindCron, job, "{spec: "+apptest.LeapDays+"}")
	c.Apply(events.KindWorkflow, ended, "{spec: "+apptest.Waiting+"}")
	_, err := c.Workflows.Shutdown(t.Context(), apptest.Admin(), app.ShutdownRequest{Ref: ended, Strategy: spec.ShutdownTerminate})
	require.NoError(t, err)
	return c
}

const waiting = `{"entrypoint": "a", "templates": [{"name": "a", "suspend": {}}]}`

// fieldsFor gives values, as JSON, for those of a request's fields that lead to the objects.
func fieldsFor(path, namespace string) map[string]json.RawMessage {
	name := map[bool]string{true: "job", false: "new"}[strings.Contains(path, "/Update")]
	manifest := fmt.Sprintf(`{"metadata": {"name": %q}, "spec": %%s}`, name)
	fields := map[string]json.RawMessage{}
	for field, value := range map[string]string{
		"namespace": `"` + namespace + `"`, "name": `"job"`, "key": `"job"`, "podName": `"job"`, "discriminator": `"job"`, "type": "1",
		"resourceKind": `"WorkflowTemplate"`, "resourceName": `"job"`, "payload": "{}", "uid": `"` + runUID + `"`,
		"workflow": fmt.Sprintf(manifest, waiting), "template": fmt.Sprintf(manifest, waiting),
		"cronWorkflow": fmt.Sprintf(manifest, `{"schedules": ["0 0 29 2 *"], "workflowSpec": `+waiting+`}`),
	} {
		if transcode.Methods()[path].Request.Field(field) != nil && (field != "uid" || strings.Contains(path, "Archived")) {
			fields[field] = json.RawMessage(value)
		}
	}
	return fields
}

// byREST gives a route's outcome as its method would have it.
func (c client) byREST(path string, r route, fields map[string]json.RawMessage) outcome {
	address, query := r.pattern, url.Values{}
	for field, value := range fields {
		text := strings.Trim(string(value), `"`)
		address = strings.ReplaceAll(address, "{"+field+"}", text)
		query.Set(field, text)
	}
	var body []byte
	if r.verb == http.MethodPost || r.verb == http.MethodPut {
		body, query = mustEncode(c.t, fields), nil
	}
	response := c.send(r.verb, address+"?"+query.Encode(), body)
	if response.Code != http.StatusOK {
		var refusal wire.Error
		require.NoError(c.t, json.Unmarshal(response.Body.Bytes(), &refusal))
		return outcome{code: app.Code(refusal.Code), message: refusal.Message}
	}
	if strings.Contains(path, "/Watch") || strings.HasSuffix(path, "Logs") {
		return outcome{}
	}
	answer := transcode.Methods()[path].Answer
	encoded := answer.FromJSON(response.Body.Bytes())
	assert.Empty(c.t, encoded.Lost, path)
	document, err := answer.ToJSON(encoded.Bytes, 1<<30)
	require.NoError(c.t, err)
	return outcome{answer: string(document)}
}

func mustEncode(t *testing.T, fields map[string]json.RawMessage) []byte {
	encoded, err := json.Marshal(fields)
	require.NoError(t, err)
	return encoded
}

// A denial names the right that is missing, so equal messages are equal rights.
func TestEveryMethodAnswersEachCallerAsItsRouteDoes(t *testing.T) {
	routes, codes := routesOfMethods(t), map[app.Code]int{}
	require.ElementsMatch(t, slices.Collect(maps.Keys(transcode.Methods())), slices.Collect(maps.Keys(routes)))
	for _, namespace := range []string{"ours", "theirs"} {
		unchanged := populated(t, namespace)
		before := unchanged.Store.All()
		for path, r := range routes {
			for _, token := range []string{"", "wrong", apptest.TeamToken, apptest.AdminToken} {
				one, other := unchanged, unchanged
				isWrite := token == apptest.AdminToken && r.verb != http.MethodGet
				if isWrite {
					one, other = populated(t, namespace), populated(t, namespace)
				}
				fields, named := fieldsFor(path, namespace), fmt.Sprintf("%s in %s with %q", path, namespace, token)
				expected := one.with("Authorization", "Bearer "+token).byREST(path, r, fields)
				got := other.with("Authorization", "Bearer "+token).call(path, string(mustEncode(t, fields)))
				codes[got.code]++
				assert.Equal(t, expected.code, got.code, named)
				assert.Equal(t, expected.message, got.message, named)
				if isWrite {
					assert.Len(t, other.Store.All(), len(one.Store.All()), named)
				} else if expected.answer != "" {
					assert.JSONEq(t, expected.answer, got.answer, named)
				}
			}
		}
		assert.Equal(t, before, unchanged.Store.All())
	}
	t.Logf("%d methods, with the codes %v", len(routes), codes)
	assert.Greater(t, codes[0], 2*len(routes), "the requests must lead to real objects")
	assert.Greater(t, codes[app.CodeForbidden], len(routes))
}

func TestNoMethodAnswersWithoutACredential(t *testing.T) {
	c, walked := populated(t, "ours").with("Authorization", ""), 0
	require.NoError(t, chi.Walk(c.router.(chi.Routes), func(_, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if strings.Contains(pattern, "Service/") {
			walked++
			assert.Equal(t, app.CodeUnauthenticated, c.callWith(pattern, frame(nil)).code, pattern)
		}
		return nil
	}))
	const servicesOfArgoEvents = 2
	assert.Equal(t, len(transcode.Methods())+servicesOfArgoEvents, walked)
}
