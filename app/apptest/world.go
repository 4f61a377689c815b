// Package apptest runs the use cases on the real controller, with a store in memory and no cluster. No effect is
// performed, so a workflow moves only by the commands that a test gives it.
package apptest

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// The tokens that a World knows. The team's may read the namespace "ours".
const (
	AdminToken = "secret"
	TeamToken  = "the-token-of-the-team"
)

// World is one installation.
type World struct {
	*app.App
	Store  *Store
	engine *controller.Controller
	t      *testing.T
}

// Options are what the operator has set. Cluster decides for callers that have a Kubernetes user.
type Options struct {
	Policy  controller.Policy
	Limits  app.Limits
	Cluster access.Cluster
	Memory  *memory.Budget
}

// partialStore panics in a method that Store does not have.
type partialStore struct {
	*Store
	missing
}

type missing struct{ deeper }

type deeper struct{ app.Store }

// New starts with no object.
func New(t *testing.T, options Options) *World {
	store := &Store{Memory: storetest.NewMemory(time.Now), purged: map[string]bool{}, mirrors: map[events.Stream]app.Mirror{}}
	team := access.Token{Name: "team", Token: TeamToken, Grant: access.Grant{Role: access.RoleViewer, Namespaces: []string{"ours"}}}
	gate, err := access.New(access.Options{
		AdminToken: AdminToken, Config: access.Config{Tokens: []access.Token{team}}, Cluster: options.Cluster,
	})
	require.NoError(t, err)
	engine := controller.New(controller.Config{
		Store: store, Executor: controller.NewWorkers(), Entropy: rand.Reader, Policy: options.Policy, Memory: options.Memory,
		Notifications: controller.Notifications{Outbox: store.Memory},
	})
	return &World{Store: store, engine: engine, t: t, App: app.New(app.Config{
		Engine: engine, Store: partialStore{Store: store}, Changes: &app.Changes{}, Access: gate,
		Limits: options.Limits, Memory: engine.Memory, Draining: t.Context(),
	})}
}

// As is a caller with one role.
func As(role access.Role, namespaces ...string) *app.Caller {
	grant := access.Grant{Role: role, Namespaces: namespaces}
	return &app.Caller{Identity: access.Identity{Name: "token:" + string(role), Grants: []access.Grant{grant}}}
}

// Admin may do everything.
func Admin() *app.Caller { return As(access.RoleAdmin, access.Everywhere) }

// Request brings a manifest that is written as YAML.
func (w *World) Request(kind events.Kind, ref app.Ref, text string) app.WriteRequest {
	documents, err := spec.ReadDocuments([]byte(text))
	require.NoError(w.t, err)
	manifest, _ := spec.ReadManifest(kind, documents[0])
	return app.WriteRequest{Ref: ref, Manifest: manifest}
}

// Apply submits or creates an object, and gives its reference with the UID.
func (w *World) Apply(kind events.Kind, ref app.Ref, text string) app.Ref {
	w.t.Helper()
	request := w.Request(kind, ref, text)
	var written app.Written
	var err error
	if kind == events.KindWorkflow {
		written, err = w.Submissions.Submit(w.t.Context(), Admin(), app.SubmitRequest{WriteRequest: request})
	} else {
		written, err = w.Manifests.Create(w.t.Context(), Admin(), request)
	}
	require.NoError(w.t, err)
	ref.UID = written.Listing.Stream.UID
	return ref
}

// Start tells a workflow that its namespace has no artifact repository, which is all that its start waits for.
func (w *World) Start(listed projections.Listing) {
	w.t.Helper()
	var answers []workflow.Input
	require.NoError(w.t, w.engine.Workflows.View(w.t.Context(), listed, func(state *workflow.State) {
		for _, effect := range state.Owed(time.Now(), 1) {
			action, _ := state.Prepare(effect, pod.Settings{}, time.Now()) // Only a read is of use.
			if read, isRead := action.(workflow.ReadRepository); isRead {
				answers = append(answers, workflow.EffectDone{Effect: effect, Fact: read.Answer(nil, events.Repository{})})
			}
		}
	}))
	for _, answer := range answers {
		_, err := w.engine.Workflows.Command(w.t.Context(), listed.Stream, answer)
		require.NoError(w.t, err)
	}
}

// The specs of a workflow that waits for ever, and of a cron of it.
const (
	Waiting  = "{entrypoint: a, templates: [{name: a, suspend: {}}]}"
	LeapDays = "{schedules: ['0 0 29 2 *'], workflowSpec: " + Waiting + "}"
)
