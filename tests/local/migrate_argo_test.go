package local

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/client"
)

const argoAuthorization = "Basic bW9jazptb2Nr"

// mockArgo answers as Argo's server does: under a base path, with objects that have no kind, and with no token
// after a full page of runs.
type mockArgo struct {
	t     *testing.T
	flags []string

	mu      sync.Mutex
	objects map[string][]client.Object
	// reads counts the runs that have been read whole.
	reads int
}

func startMockArgo(t *testing.T) *mockArgo {
	argo := &mockArgo{t: t, objects: map[string][]client.Object{}}
	server := httptest.NewTLSServer(http.StripPrefix("/argo/api/v1/", argo))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	argo.flags = []string{"--argo-server", server.Listener.Addr().String(), "--argo-base-href", "/argo/", "--argo-secure",
		"--argo-ca-file", fileOf(t, string(authority)), "--argo-header", "Authorization: " + argoAuthorization, "-A"}
	return argo
}

// put adds an object to a collection, in place of the one of its UID.
func (a *mockArgo) put(collection, manifest string) {
	var object client.Object
	require.NoError(a.t, yaml.Unmarshal([]byte(manifest), &object))
	a.mu.Lock()
	defer a.mu.Unlock()
	others := slices.DeleteFunc(a.objects[collection], func(o client.Object) bool { return o.Metadata.UID == object.Metadata.UID })
	a.objects[collection] = append(others, object)
}

func (a *mockArgo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	assert.Equal(a.t, http.MethodGet, r.Method, "Argo is only read")
	answer := func(status int, body any) {
		w.WriteHeader(status)
		assert.NoError(a.t, json.NewEncoder(w).Encode(body))
	}
	path, query := strings.Split(r.URL.Path, "/"), r.URL.Query()
	all := a.objects[path[0]]
	switch {
	case r.Header.Get("Authorization") != argoAuthorization:
		answer(http.StatusUnauthorized, json.RawMessage(`{"code": 16, "message": "token not valid"}`))
	case len(path) == 3:
		a.reads++
		answer(http.StatusOK, all[slices.IndexFunc(all, func(o client.Object) bool { return string(o.Metadata.UID) == query.Get("uid") })])
	default:
		from, _ := strconv.Atoi(query.Get("listOptions.continue"))
		limit, _ := strconv.Atoi(query.Get("listOptions.limit"))
		var page struct {
			Metadata map[string]string `json:"metadata"`
			Items    []client.Object   `json:"items"`
		}
		if path[0] != "workflows" && from+1 < len(all) {
			limit, page.Metadata = 1, map[string]string{"continue": strconv.Itoa(from + 1)}
		}
		page.Items = all[from:min(len(all), from+limit)]
		answer(http.StatusOK, page)
	}
}

func argoUID(number int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", number) }

func argoMetadata(name string, number int, labels string) string {
	return fmt.Sprintf(`metadata: {name: %s, namespace: default, uid: %s, resourceVersion: "9", creationTimestamp: "2024-03-01T10:00:00Z",
  finalizers: [workflows.argoproj.io/artifact-gc], labels: {workflows.argoproj.io/creator: someone, %s}}`, name, argoUID(number), labels)
}

// argoRun has a DAG with a retried task, a loop and an exit handler, and a spec that asks for every kind of clean-up.
func argoRun(name string, number int, labels string) string {
	node := func(id, suffix, kind, phase, rest string) string {
		display := strings.TrimPrefix(suffix, ".")
		return fmt.Sprintf(`%[1]s: {id: %[1]s, name: "%[2]s%[3]s", displayName: "%[4]s", type: %[5]s, phase: %[6]s, templateName: work,
  startedAt: "2024-03-01T10:00:01Z", finishedAt: "2024-03-01T10:00:09Z", %[7]s}`, id, name, suffix, display, kind, phase, rest)
	}
	nodes := []string{
		node("root", "", "DAG", "Failed", "children: [a]"),
		node("a", ".a", "Retry", "Succeeded", "boundaryID: root, children: [a0, a1]"),
		node("a0", ".a(0)", "Pod", "Failed", "boundaryID: root, outputs: {exitCode: '1'}"),
		node("a1", ".a(1)", "Pod", "Succeeded", `boundaryID: root, children: [ab], estimatedDuration: 4, outputs: {parameters: [{name: count, value: '3'}],
  artifacts: [{name: report, s3: {key: k/report.tgz}, artifactGC: {strategy: OnWorkflowDeletion}}, {name: other, gcs: {key: elsewhere}}]}`),
		node("ab", ".ab", "TaskGroup", "Failed", "boundaryID: root, children: [ab0]"),
		node("ab0", ".ab(0:x)", "Pod", "Failed", "boundaryID: root, children: [root, gone]"),
		node("exit", ".onExit", "Pod", "Succeeded", "nodeFlag: {hooked: true}"),
	}
	return fmt.Sprintf(`{%s, spec: {entrypoint: work, podGC: {strategy: OnWorkflowCompletion}, artifactGC: {strategy: OnWorkflowDeletion},
  podDisruptionBudget: {minAvailable: 1}, templates: [{name: work, suspend: {duration: "0"}}]},
  status: {phase: Failed, message: it broke, progress: 2/4, startedAt: "2024-03-01T10:00:01Z", finishedAt: "2024-03-01T10:00:09Z",
  artifactRepositoryRef: {artifactRepository: {s3: {endpoint: store.test, bucket: old}}},
  outputs: {parameters: [{name: total, value: "12"}]}, nodes: {%s}}}`, argoMetadata(name, number, labels), strings.Join(nodes, ", "))
}
