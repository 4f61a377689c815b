package resource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
)

// apiServer knows ConfigMaps and Namespaces, notes each write, and answers it with its own body.
type apiServer struct {
	url    string
	mutex  sync.Mutex
	writes []string
}

func startAPIServer(t *testing.T) *apiServer {
	api := &apiServer{}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	api.url = server.URL
	useKubeconfig(t, fmt.Sprintf("{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c, namespace: team}}], current-context: c}", server.URL))
	return api
}

func useKubeconfig(t *testing.T, content string) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv("KUBECONFIG", path)
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	answer, known := map[string]string{
		"/api":  `{"versions": ["v1"]}`,
		"/apis": `{"groups": []}`,
		"/api/v1": `{"groupVersion": "v1", "resources": [
			{"name": "configmaps", "kind": "ConfigMap", "namespaced": true}, {"name": "namespaces", "kind": "Namespace"}]}`,
	}[r.URL.Path]
	switch {
	case known:
		fmt.Fprint(w, answer)
	case r.Method == http.MethodGet:
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q, "namespace": "team"}}`, filepath.Base(r.URL.Path))
	default:
		body, _ := io.ReadAll(r.Body)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.writes = append(s.writes, fmt.Sprintf("%s %s %s", r.Method, r.URL.Path, body))
		fmt.Fprintf(w, "%s", body)
	}
}

func act(t *testing.T, action pod.ResourceAction) (log string, err error) {
	action.Namespace, action.Folder = "team", t.TempDir()
	if action.Action == "create" {
		action.Flags = append(action.Flags, "--validate=false")
	}
	var said strings.Builder
	err = NewRunner().Run(t.Context(), action, &said)
	return said.String(), err
}

const twoObjects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: first}}
---
# Nothing.
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {key: second}}
`

var anchor = &metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "anchor", UID: "1"}

func TestEveryDocumentGetsTheOwnerAndNoneIsLogged(t *testing.T) {
	api := startAPIServer(t)
	log, err := act(t, pod.ResourceAction{Resource: spec.Resource{Action: "create", Manifest: twoObjects}, Owner: anchor})
	require.NoError(t, err)
	assert.Equal(t, "configmap/a\nconfigmap/b\n", log)
	require.Len(t, api.writes, 2)
	for _, write := range api.writes {
		assert.Regexp(t, `^POST /api/v1/namespaces/team/configmaps .*"ownerReferences":\[\{.*"name":"anchor"`, write)
	}
}

func TestEachPatchGoesToItsOwnObject(t *testing.T) {
	api := startAPIServer(t)
	_, err := act(t, pod.ResourceAction{Resource: spec.Resource{Action: "patch", Manifest: twoObjects}})
	require.NoError(t, err)
	require.Len(t, api.writes, 2)
	assert.Regexp(t, `^PATCH .*/a .*first`, api.writes[0])
	assert.Regexp(t, `^PATCH .*/b .*second`, api.writes[1])
}

func TestAFaultyTemplateWritesNothing(t *testing.T) {
	api := startAPIServer(t)
	create := func(manifest string, flags ...string) spec.Resource {
		return spec.Resource{Action: "create", Manifest: manifest, Flags: flags}
	}
	reading := func(from spec.ValueFrom) []pod.ResourceOutput {
		return []pod.ResourceOutput{{Name: "x", ValueFrom: from}}
	}
	for reason, action := range map[string]pod.ResourceAction{
		"resource.action must be one of":           {Resource: spec.Resource{Action: "exec", Manifest: twoObjects}},
		"at least one of flags or manifest":        {Resource: spec.Resource{Action: "get", Manifest: "\n"}},
		"success condition 'a >' failed to parse":  {Resource: spec.Resource{Action: "create", Manifest: twoObjects, SuccessCondition: "a >"}},
		"not supported for delete action":          {Resource: spec.Resource{Action: "delete", Manifest: twoObjects, FailureCondition: "a"}},
		"it holds no patch":                        {Resource: spec.Resource{Action: "patch", Flags: []string{"configmaps", "a"}}},
		"unknown flag: --nonsense":                 {Resource: create(twoObjects, "--nonsense")},
		"error parsing manifest":                   {Resource: create("a: [")},
		"resource.manifestFrom: ":                  {Resource: create(""), ManifestPath: t.TempDir()},
		"outputs.parameters.x.valueFrom.jsonPath:": {Resource: create(twoObjects), Outputs: reading(spec.ValueFrom{JSONPath: "{.a"})},
		"outputs.parameters.x.valueFrom.jqFilter:": {Resource: create(twoObjects), Outputs: reading(spec.ValueFrom{JQFilter: "nonsense"})},
		"team, and this ConfigMap is not one":      {Resource: create(twoObjects, "--namespace", "other"), Owner: anchor},
		"team, and this Namespace is not one":      {Resource: create(twoObjects + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: c}}"), Owner: anchor},
	} {
		_, err := act(t, action)
		assert.ErrorContains(t, err, reason)
	}
	assert.Empty(t, api.writes)
}

func TestAPodWithoutATokenIsToldSo(t *testing.T) {
	api, usual := startAPIServer(t), clientcmd.ClusterDefaults
	clientcmd.ClusterDefaults.Server = api.url
	defer func() { clientcmd.ClusterDefaults = usual }()
	useKubeconfig(t, "")
	_, err := act(t, pod.ResourceAction{Resource: spec.Resource{Action: "create", Manifest: twoObjects}})
	require.ErrorContains(t, err, "automountServiceAccountToken")
	assert.Empty(t, api.writes)
}

func TestAFailedApplyDoesNotQuoteItsPatch(t *testing.T) {
	said := "Error from server (Invalid): error when applying patch:\n{\"data\":\"s3cr3t\"}\nto:\nResource: \"secrets\"\nName: \"a\"\nfor: \"/f/m.yaml\": immutable\n"
	assert.Equal(t, `Error from server (Invalid): "manifest": immutable`, reasonOf(said, "/f/m.yaml"))
}

func job(t *testing.T, uid, status string) *unstructured.Unstructured {
	var object unstructured.Unstructured
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil,
		`{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j", "uid": %q}, "status": {%s}}`, uid, status), &object))
	return &object
}

func TestConditionsAreAwaited(t *testing.T) {
	type answer struct {
		object *unstructured.Unstructured
		err    error
	}
	jobs := schema.GroupResource{Resource: "jobs"}
	done := answer{object: job(t, "1", `"succeeded": 2, "conditions": [{"type": "Complete"}]`)}
	for reason, answers := range map[string][]answer{
		"": {{object: job(t, "1", `"succeeded": 2`)}, {err: apierrors.NewServiceUnavailable("")}, {err: io.ErrUnexpectedEOF}, done},
		"failure condition 'status.failed>0' evaluated true for job.batch/j": {{object: job(t, "1", `"succeeded": 2, "failed": 1, "conditions": [{"type": "Complete"}]`)}},
		"the resource has been deleted":                                      {{err: apierrors.NewNotFound(jobs, "j")}},
		"while its status was still being checked":                           {{object: job(t, "2", "")}},
		"is forbidden": {{err: apierrors.NewForbidden(jobs, "j", io.EOF)}},
	} {
		wanted, err := parseConditions("status.succeeded > 1, status.conditions.0.type in (Complete)", "status.lost, status.failed > 0")
		require.NoError(t, err)
		objects := []*unstructured.Unstructured{job(t, "1", ""), done.object}
		err = wanted.await(t.Context(), objects, func(context.Context, *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			next := answers[0]
			answers = answers[1:]
			return next.object, next.err
		}, io.Discard)
		assert.Empty(t, answers, reason)
		if reason != "" {
			assert.ErrorContains(t, err, reason)
		} else if assert.NoError(t, err) {
			assert.Equal(t, done.object, objects[0])
		}
	}
}

func TestAFailedStepHasTheOutputsThatCanBeRead(t *testing.T) {
	startAPIServer(t)
	for reason, failure := range map[string]string{"failure condition": "data.key == second", "context canceled": ""} {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		folder := t.TempDir()
		action := pod.ResourceAction{Namespace: "team", Folder: folder, Outputs: []pod.ResourceOutput{
			{Name: "bad", ValueFrom: spec.ValueFrom{JQFilter: `error("no")`, Path: filepath.Join(folder, "bad")}},
			{Name: "name", ValueFrom: spec.ValueFrom{JQFilter: ".items[].metadata.name", Path: filepath.Join(folder, "name")}},
		}}
		action.Resource = spec.Resource{
			Action: "create", Manifest: twoObjects, Flags: []string{"--validate=false"},
			SuccessCondition: "data.key == done", FailureCondition: failure,
		}
		require.ErrorContains(t, NewRunner().Run(ctx, action, onLine{"waiting for", stop}), reason)
		names, err := os.ReadFile(filepath.Join(folder, "name"))
		require.NoError(t, err)
		assert.Equal(t, "a\nb\n", string(names))
		assert.NoFileExists(t, filepath.Join(folder, "bad"))
	}
}

func TestOutputsAreRead(t *testing.T) {
	object := job(t, "1", `"big": 9007199254740993, "empty": "", "list": [{"a": "x"}, {"a": "y"}]`)
	one, two := result{objects: []*unstructured.Unstructured{object}}, result{objects: []*unstructured.Unstructured{object, object}}
	for _, test := range []struct {
		from  spec.ValueFrom
		acted result
		want  string
	}{
		{spec.ValueFrom{JSONPath: "{.metadata.name}/{.status.big}"}, one, "j/9007199254740993"},
		{spec.ValueFrom{JSONPath: "{range .status.list[*]}{.a},{end}"}, one, "x,y,"},
		{spec.ValueFrom{JSONPath: "{.status.list[0]}"}, one, `{"a":"x"}`},
		{spec.ValueFrom{JSONPath: "{.status.none}"}, one, ""},
		{spec.ValueFrom{JSONPath: "{.status.none}", Default: new("d")}, one, "d"},
		{spec.ValueFrom{JSONPath: "{.status.empty}", Default: new("d")}, one, ""},
		{spec.ValueFrom{JSONPath: "{.items[*].metadata.name}"}, two, "j j"},
		{spec.ValueFrom{JSONPath: "{.metadata.name}", Default: new("d")}, result{}, "d"},
		{spec.ValueFrom{JQFilter: ".status.list[].a, .status.big + 1, .status.list[0]"}, one, "x\ny\n9007199254740994\n" + `{"a":"x"}`},
		{spec.ValueFrom{JQFilter: ".status.none"}, one, "null"},
		{spec.ValueFrom{JQFilter: ".status.none", Default: new("d")}, one, "d"},
		{spec.ValueFrom{JQFilter: ".items | length"}, result{listed: true}, "0"},
		{spec.ValueFrom{JQFilter: "."}, result{}, ""},
	} {
		test.from.Path = filepath.Join(t.TempDir(), "output")
		outputs, err := parseOutputs([]pod.ResourceOutput{{Name: "x", ValueFrom: test.from}})
		require.NoError(t, err)
		require.NoError(t, writeOutputs(t.Context(), outputs, test.acted))
		written, err := os.ReadFile(test.from.Path)
		require.NoError(t, err)
		assert.Equal(t, test.want+"\n", string(written), "%+v", test.from)
	}
	endless, err := parseOutputs([]pod.ResourceOutput{{Name: "x", ValueFrom: spec.ValueFrom{JQFilter: `repeat("x" * 1000)`}}})
	require.NoError(t, err)
	assert.EqualError(t, writeOutputs(t.Context(), endless, one), "outputs.parameters.x: a step's output parameters may have 4 MiB in all")
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestAWriteIsRepeatedOnlyIfItWasNeverSent(t *testing.T) {
	refused, reset := &net.OpError{Op: "dial", Err: errors.New("refused")}, &net.OpError{Op: "read", Err: errors.New("reset")}
	for _, test := range []struct {
		method string
		// The first attempt ends in err, or in a 503 if that is nil.
		err      error
		attempts int
	}{
		{http.MethodPost, refused, 2}, {http.MethodPost, reset, 1}, {http.MethodPost, nil, 1},
		{http.MethodGet, refused, 2}, {http.MethodGet, reset, 2}, {http.MethodGet, nil, 2}, {http.MethodGet, errors.New("bad certificate"), 1},
	} {
		attempts := 0
		transport := patientTransport{transportFunc(func(request *http.Request) (*http.Response, error) {
			body, _ := io.ReadAll(request.Body)
			assert.Equal(t, "body", string(body))
			attempts++
			if attempts > 1 {
				return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
			} else if test.err != nil {
				return nil, test.err
			}
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
		})}
		request, err := http.NewRequestWithContext(t.Context(), test.method, "/", strings.NewReader("body"))
		require.NoError(t, err)
		if response, err := transport.RoundTrip(request); err == nil {
			require.NoError(t, response.Body.Close())
		}
		assert.Equal(t, test.attempts, attempts, "%+v", test)
	}
}

func FuzzPrinted(f *testing.F) {
	f.Add([]byte("configmap \"a\" deleted\n{\"kind\": \"A\"}\n{\"kind\": \"List\", \"items\": [{\"kind\": \"B\"}]}\n"))
	f.Fuzz(func(t *testing.T, printed []byte) {
		var acted result
		if acted.read(printed, io.Discard) == nil && len(acted.objects) > 0 {
			assert.NotNil(t, acted.subject())
		}
	})
}
