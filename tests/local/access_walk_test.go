package local

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// openRoutes are all that may answer without a credential: probes, sign-in and static assets.
var openRoutes = []string{
	"/healthz", "/readyz", "/signin", "/signin/token", "/signin/link", "/signin/oidc", "/oauth2/callback", "/signout", "/assets/*",
	"/schema.json",
}

// marker is in all of the other namespace's data, and in no request.
const marker = "classified"

type tableRoute struct{ method, pattern string }

// routeTable has the reads first and the deletes last, so that each finds its object.
func routeTable(t *testing.T) (table []tableRoute) {
	gate, err := access.New(access.Options{})
	require.NoError(t, err)
	router := api.Router(app.New(app.Config{Access: gate}), api.Options{})
	require.NoError(t, chi.Walk(router, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		table = append(table, tableRoute{method, pattern})
		return nil
	}))
	order := map[string]int{http.MethodGet: -1, http.MethodDelete: 1}
	slices.SortFunc(table, func(a, b tableRoute) int {
		return cmp.Or(order[a.method]-order[b.method], cmp.Compare(a.pattern, b.pattern))
	})
	return table
}

// populate gives a namespace one object of each kind, named job, and the values of the routes' parameters that lead to them.
func populate(s *harness.Server, text string) map[string]string {
	meta := fmt.Sprintf("metadata: {name: job, labels: {%[1]s: %[1]s}}", text)
	body := fmt.Sprintf(`{entrypoint: main, arguments: {parameters: [{name: p, value: %[1]s}]}, templates: [{name: main,
		memoize: {key: %[1]s, cache: {configMap: {name: job}}}, container: {image: a, command: [sh, -c, "echo %[1]s | tee /tmp/out; exit 1"]},
		inputs: {artifacts: [{name: file, path: /tmp/in, raw: {data: %[1]s}}]}, outputs: {artifacts: [{name: file, path: /tmp/out, archive: {none: {}}}]}}]}`, text)
	body = strings.ReplaceAll(body, "\t", " ")
	s.Apply("{kind: WorkflowTemplate, " + meta + ", spec: " + body + "}")
	s.Apply("{kind: CronWorkflow, " + meta + ", spec: {schedules: ['0 0 29 2 *'], workflowSpec: " + body + "}}")
	s.Apply("{kind: WorkflowEventBinding, " + meta + ", spec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: job}}}}")
	uid := s.Apply("{kind: Workflow, " + meta + ", spec: " + body + "}").Metadata.UID
	s.Apply(fmt.Sprintf("{kind: Workflow, metadata: {name: %[1]s}, spec: {entrypoint: m, synchronization: {mutexes: [{name: %[1]s}]}, templates: [{name: m, suspend: {}}]}}", text))
	response, answer := s.Send(http.MethodPost, "/api/v1/sync/"+s.Namespace, "", `{"type": "DATABASE", "key": "job", "limit": 1}`)
	require.Equal(s.T, http.StatusOK, response.Status, answer)
	s.Finish("job")
	return map[string]string{"namespace": s.Namespace, "uid": string(uid), "artifact": "file"}
}

var routeParameter = regexp.MustCompile(`{\w+[^}]*}|\*`)

// fill takes any parameter that it does not know for a name.
func fill(pattern string, values map[string]string) string {
	return routeParameter.ReplaceAllStringFunc(pattern, func(parameter string) string {
		name, _, _ := strings.Cut(strings.Trim(parameter, "{}"), ":")
		return cmp.Or(values[name], "job")
	})
}

// probe reads what a stream has to say at its start. To stop too soon could miss a fault, and never invents one.
func probe(t *testing.T, s *harness.Server, method, route, body string) (status int, answer string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.Server+route, strings.NewReader(body))
	if !assert.NoError(t, err) {
		return 0, ""
	}
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if !assert.NoError(t, err, "%s %s", method, route) {
		return 0, ""
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	defer time.AfterFunc(500*time.Millisecond, cancel).Stop()
	read, _ := io.ReadAll(response.Body)
	return response.StatusCode, fmt.Sprint(response.Header, string(read))
}

// steerings are queries that try to turn a route to the other namespace, by Argo's parameters and all that Wakeline describes.
func steerings(s *harness.Server, theirs map[string]string) func(tableRoute) []string {
	var document struct {
		Paths map[string]map[string]struct{ Parameters []struct{ Name, In string } }
	}
	_, answer := s.Send(http.MethodGet, "/api/v1/openapi.json", "", "")
	require.NoError(s.T, json.Unmarshal([]byte(answer), &document))
	return func(route tableRoute) []string {
		queries := []string{
			"", "?namespace=theirs", "?namespace=theirs&name=job", "?uid=" + theirs["uid"], "?podName=job&logOptions.container=main",
			"?listOptions.fieldSelector=metadata.namespace=theirs", "?namespace=ours&listOptions.fieldSelector=metadata.namespace=theirs",
		}
		var names []string
		for _, parameter := range document.Paths[route.pattern][strings.ToLower(route.method)].Parameters {
			if parameter.In == "query" {
				names = append(names, parameter.Name)
			}
		}
		for _, name := range names {
			queries = append(queries, "?"+name+"=theirs/job")
			// One parameter may count only beside another that names the object.
			for _, beside := range names {
				queries = append(queries, "?"+name+"=theirs&"+beside+"=job", "?"+name+"="+theirs["uid"]+"&"+beside+"=job")
			}
		}
		return queries
	}
}

func TestNoRouteAnswersAStrangerOrCrossesNamespaces(t *testing.T) {
	m := startDev(t, "--access-file", writeFile(t, "access.yaml", teams))
	ours, theirs := populate(m.As(m.Token, "ours"), "plain"), populate(m.As(m.Token, "theirs"), marker)
	mixed := map[string]string{"namespace": "ours", "uid": theirs["uid"], "artifact": "file"}
	theirChanges := func() string {
		_, answer := m.Send(http.MethodGet, "/api/v1/audit-stream/theirs?actor=token:our-admin", "", "")
		_, more := m.Send(http.MethodGet, "/api/v1/audit-stream/theirs?actor=token:their-viewer", "", "")
		return answer + more
	}
	queriesFor, refusals := steerings(m.Server, theirs), []int{401, 403, 404, 501}
	var shown atomic.Int32
	check := func(route tableRoute) {
		named, toTheirs := route.method+" "+route.pattern, fill(route.pattern, theirs)
		if status, _ := probe(t, m.As("", ""), route.method, toTheirs, ""); !slices.Contains(openRoutes, route.pattern) {
			assert.Equal(t, http.StatusUnauthorized, status, "%s without a credential", named)
		}
		if strings.Contains(route.pattern, "{namespace}") || strings.Contains(route.pattern, "{uid}") {
			status, _ := probe(t, m.As(ourAdmin, ""), route.method, toTheirs, "")
			assert.Contains(t, refusals, status, "%s in another namespace", named)
			if route.method != http.MethodGet {
				status, _ = probe(t, m.As(theirViewer, ""), route.method, toTheirs, "")
				assert.Contains(t, refusals, status, "%s by a viewer", named)
			}
		}
		if route.method == http.MethodGet {
			if _, answer := probe(t, m.Server, route.method, toTheirs, ""); strings.Contains(answer, marker) {
				shown.Add(1)
			}
		}
		body := map[bool]string{false: `{"namespace": "theirs", "name": "job"}`}[route.method == http.MethodGet]
		for _, path := range slices.Compact([]string{toTheirs, fill(route.pattern, mixed), fill(route.pattern, ours)}) {
			for _, query := range queriesFor(route) {
				status, answer := probe(t, m.As(ourAdmin, ""), route.method, path+query, body)
				assert.NotContains(t, answer, marker, "%s %s", route.method, path+query)
				assert.NotEqual(t, http.StatusInternalServerError, status, "%s %s", route.method, path+query)
			}
		}
	}
	var reads errgroup.Group
	table := routeTable(t)
	for _, route := range table {
		if route.method == http.MethodGet {
			reads.Go(func() error { check(route); return nil })
		} else if assert.NoError(t, reads.Wait()) {
			check(route)
		}
	}
	t.Logf("walked %d routes, of which %d show admin the other namespace's data", len(table), shown.Load())
	assert.Greater(t, int(shown.Load()), 25, "the routes' parameters must lead to real data")
	assert.Empty(t, theirChanges())
	_, err := m.As(theirViewer, "theirs").Get(t.Context(), events.KindTemplate, "job")
	assert.NoError(t, err)
	for _, token := range []string{ourAdmin, theirViewer} {
		assert.NotContains(t, m.Log(), token)
	}
}
