package app_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestAKeyMakesOneWorkflowForOneRequest(t *testing.T) {
	w := apptest.New(t, apptest.Options{})
	submit := func(asked string) error {
		manifest := w.Request(events.KindWorkflow, app.Ref{Namespace: "ours"}, "metadata: {generateName: a-}\nspec: "+apptest.Waiting)
		request := app.SubmitRequest{WriteRequest: manifest, Key: app.Key{Value: "key", Request: []byte(asked)}}
		return failure(w.Submissions.Submit(t.Context(), apptest.Admin(), request))
	}
	assert.Equal(t, 6, successesOf(t, 0, func() error { return submit("the same") }))
	assert.ErrorContains(t, submit("another"), "was used for another request")
	assert.Len(t, w.Store.All(), 1)
}

func TestStrictModeRefusesACronOfAnInlineWorkflow(t *testing.T) {
	w := apptest.New(t, apptest.Options{Policy: controller.Policy{Strict: spec.Strict{}}})
	for _, write := range []func(context.Context, *app.Caller, app.WriteRequest) (app.Written, error){
		w.Manifests.Create, w.Manifests.Lint, w.Manifests.Update,
	} {
		_, err := write(t.Context(), apptest.Admin(), w.Request(events.KindCron, job, specs[events.KindCron]))
		assert.ErrorContains(t, err, "spec.workflowSpec")
	}
	assert.Empty(t, w.Store.All())
}

func TestASharedLockNamesNoOtherTenantsWorkflow(t *testing.T) {
	w := apptest.New(t, apptest.Options{})
	stream := lock.Name{Namespace: "ours", Type: lock.Mutex, Key: "shared"}.Stream()
	status := `{"name": "shared", "holders": [{"holder": "theirs/secret"}], "queue": [{"holder": "ours/plain"}]}`
	var queued events.ClaimQueued
	queued.Holder = "theirs/secret"
	open := []events.OpenClaim{{Claim: queued.Claim}}
	trim := events.HistoryTrimmed{Checkpoint: events.Checkpoint{Lock: &events.LockCheckpoint{Holders: open, Queue: open}}}
	require.NoError(t, w.Store.Append(t.Context(), controller.Change{
		Stream: stream, Records: []events.Record{{Version: 1, Event: queued}, {Version: 2, Event: trim}},
		Listing: projections.Listing{Stream: stream, Version: 2, Live: true, Status: json.RawMessage(status)},
	}))
	ref := app.Ref{Namespace: stream.Namespace, Name: stream.Name}
	for caller, hides := range map[*app.Caller]bool{apptest.As(access.RoleViewer, "ours"): true, apptest.Admin(): false} {
		object, err := w.Objects.Get(t.Context(), caller, app.GetRequest{Kind: stream.Kind, Ref: ref})
		require.NoError(t, err)
		assert.Contains(t, string(object), "ours/plain")
		past, err := w.Histories.Read(t.Context(), caller, app.HistoryRequest{Kind: stream.Kind, Ref: ref})
		require.NoError(t, err)
		page, err := w.Overviews.List(t.Context(), caller, app.ListPage{Query: projections.Query{Kind: stream.Kind, Namespace: "ours"}})
		require.NoError(t, err)
		for _, shown := range []json.RawMessage{object, past.Events[0].Data, past.Events[1].Data, page.Listings[0].Status} {
			assert.Equal(t, hides, strings.Contains(string(shown), app.HiddenHolder), string(shown))
			assert.Equal(t, !hides, strings.Contains(string(shown), "secret"), string(shown))
		}
	}
}

func TestAGetFoldsOnlyWhatAPageHasNot(t *testing.T) {
	w := apptest.New(t, apptest.Options{})
	waiting(w, job)
	show := func(app.Run) error { return nil }
	require.NoError(t, w.Overviews.Run(t.Context(), apptest.Admin(), app.RunRequest{Ref: job, Show: show}))
	require.NoError(t, failure(w.Workflows.Suspend(t.Context(), apptest.Admin(), job)))
	w.Store.EventsRead.Store(0)
	object, err := w.Objects.Get(t.Context(), apptest.Admin(), app.GetRequest{Kind: events.KindWorkflow, Ref: job})
	require.NoError(t, err)
	assert.Contains(t, string(object), `"suspend":true`)
	assert.EqualValues(t, 2, w.Store.EventsRead.Load(), "the last that it had, and the new one")
}
