package bridge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// apiServer stands for Kubernetes, with one object at most.
type apiServer struct {
	mu         sync.Mutex
	definition string
	object     *object
	writes     int
}

func (s *apiServer) store(o *object) {
	s.writes++
	o.Metadata.UID = cmp.Or(o.Metadata.UID, types.UID(uuid.NewString()))
	o.Metadata.ResourceVersion, s.object = strconv.Itoa(s.writes), o
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.Contains(r.URL.Path, "customresourcedefinitions"):
		fmt.Fprintf(w, `{"metadata": {"uid": %q}, "spec": {"versions": [{"schema": {"openAPIV3Schema": {"description": %q}}}]}}`,
			s.definition, signature)
		return
	case r.Method == http.MethodPost:
		created := &object{}
		_ = json.NewDecoder(r.Body).Decode(created)
		s.store(created)
	case s.object == nil || r.Method == http.MethodDelete:
		s.object = nil
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404}`)
		return
	case r.Method == http.MethodPatch:
		s.patch(r)
	}
	_, _ = w.Write(encode(s.object))
}

func (s *apiServer) patch(r *http.Request) {
	var operations []struct {
		Path  string
		Value json.RawMessage
	}
	_ = json.NewDecoder(r.Body).Decode(&operations)
	o := s.object
	parts := map[string]any{
		"/spec": &o.Spec, "/status": &o.Status, "/metadata/finalizers": &o.Metadata.Finalizers,
		"/metadata/labels": &o.Metadata.Labels, "/metadata/annotations": &o.Metadata.Annotations,
	}
	for _, operation := range operations {
		_ = json.Unmarshal([]byte("null"), parts[operation.Path]) // A map is replaced, and not added to.
		_ = json.Unmarshal(operation.Value, parts[operation.Path])
	}
	s.store(o)
}

// fixture is a bridge, and the one name that it is about.
type fixture struct {
	*apptest.World
	t       *testing.T
	cluster *apiServer
	bridge  *Bridge
	key     key
}

func newFixture(t *testing.T, kind events.Kind, options apptest.Options) *fixture {
	f := &fixture{World: apptest.New(t, options), t: t, cluster: &apiServer{definition: "first"}, key: key{kind, "ours", "job"}}
	server := httptest.NewServer(f.cluster)
	t.Cleanup(server.Close)
	var err error
	f.bridge, err = New(t.Context(), &rest.Config{Host: server.URL}, f.App, zerolog.Nop())
	require.NoError(t, err)
	return f
}

// change is what a user does with kubectl, and the pass that follows.
func (f *fixture) change(edit func()) {
	f.t.Helper()
	f.cluster.mu.Lock()
	edit()
	f.cluster.mu.Unlock()
	_, err := f.bridge.settle(f.t.Context(), f.key)
	require.NoError(f.t, err)
}

func (f *fixture) apply(text string) {
	f.t.Helper()
	f.change(func() {
		applied := cmp.Or(f.cluster.object, &object{})
		applied.Metadata.Namespace, applied.Metadata.Name = f.key.namespace, f.key.name
		require.NoError(f.t, yaml.Unmarshal([]byte(text), &applied.Spec))
		f.cluster.store(applied)
	})
}

func (f *fixture) stored() projections.Listing {
	listing, _ := f.Store.Find(f.t.Context(), f.key.kind, f.key.namespace, f.key.name, true)
	return listing
}

func TestAWorkflowIsTakenInOnceCommandedAndDeletedThroughItsObject(t *testing.T) {
	f := newFixture(t, events.KindWorkflow, apptest.Options{})
	f.apply(apptest.Waiting)
	f.change(func() {})
	require.Len(t, f.Store.All(), 1)
	assert.EqualValues(t, f.cluster.object.Metadata.UID, f.stored().Stream.UID)
	assert.Contains(t, string(f.cluster.object.Status), `"phase":"Pending"`)

	f.apply(strings.Replace(apptest.Waiting, "{", "{shutdown: Terminate, ", 1))
	assert.Equal(t, events.Failed, f.stored().Phase)
	assert.Equal(t, "Failed", f.cluster.object.Metadata.Labels[spec.LabelPhase])

	f.change(func() { f.cluster.object = nil })
	assert.False(t, f.stored().Live)
}

func TestAnInvalidWorkflowFailsAndHasNoStream(t *testing.T) {
	f := newFixture(t, events.KindWorkflow, apptest.Options{})
	f.apply("{entrypoint: missing, templates: [{name: a, suspend: {}}]}")
	assert.Zero(t, f.stored().Version)
	assert.Contains(t, string(f.cluster.object.Status), "invalid spec: spec.entrypoint")
}

func TestStrictModeHoldsForAnObjectToo(t *testing.T) {
	for kind, text := range map[events.Kind]string{events.KindWorkflow: apptest.Waiting, events.KindCron: apptest.LeapDays} {
		f := newFixture(t, kind, apptest.Options{Policy: controller.Policy{Strict: spec.Strict{}}})
		f.apply(text)
		assert.Zero(t, f.stored().Version, kind)
		assert.Contains(t, string(f.cluster.object.Status), conditionInvalid, kind)
	}
}

func TestAnInvalidEditLeavesTheStoredTemplate(t *testing.T) {
	f := newFixture(t, events.KindTemplate, apptest.Options{})
	f.apply(apptest.Waiting)
	f.apply("{templates: [{name: b, suspend: {}}]}")
	require.Equal(t, 2, f.stored().Version)
	valid := f.stored().Manifest
	f.apply("{templates: [{name: b, suspnd: {}}]}")
	assert.Equal(t, valid, f.stored().Manifest)
	assert.Equal(t, 1, count[events.TemplateUpdated](f))
	assert.Contains(t, f.cluster.object.Metadata.Annotations[annotationError], "suspnd")
}

func TestAnObjectThatGoesWithItsDefinitionIsMadeAgain(t *testing.T) {
	f := newFixture(t, events.KindCron, apptest.Options{})
	ref := f.Apply(events.KindCron, app.Ref{Namespace: "ours", Name: "job"}, "spec: "+apptest.LeapDays)
	f.change(func() {})
	f.change(func() { f.cluster.object, f.cluster.definition = nil, "second" })
	assert.True(t, f.stored().Live)
	require.NotNil(t, f.cluster.object)
	assert.Equal(t, ref.UID, f.cluster.object.Metadata.Annotations[annotationStream])

	require.NoError(t, f.Objects.Delete(t.Context(), apptest.Admin(), app.DeleteRequest{Kind: events.KindCron, Ref: ref}))
	f.change(func() {})
	assert.Nil(t, f.cluster.object)
}
