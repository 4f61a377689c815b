package app_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

var job = app.Ref{Namespace: "ours", Name: "job"}

func waiting(w *apptest.World, ref app.Ref) app.Ref {
	return w.Apply(events.KindWorkflow, ref, "spec: "+apptest.Waiting)
}

func terminate(t *testing.T, w *apptest.World, ref app.Ref) (app.Written, error) {
	return w.Workflows.Shutdown(t.Context(), apptest.Admin(), app.ShutdownRequest{Ref: ref, Strategy: spec.ShutdownTerminate})
}

func finished(t *testing.T, w *apptest.World, ref app.Ref) app.Ref {
	ref = waiting(w, ref)
	written, err := terminate(t, w, ref)
	require.NoError(t, err)
	require.True(t, written.Listing.Phase.Finished())
	return ref
}

func remove(t *testing.T, w *apptest.World, kind events.Kind, wanted app.Preconditions) error {
	return w.Objects.Delete(t.Context(), apptest.Admin(), app.DeleteRequest{Kind: kind, Ref: job, Preconditions: wanted})
}

func failure(_ any, err error) error { return err }

// successesOf counts those of six calls at once that succeed. The others must fail with the code.
func successesOf(t *testing.T, code app.Code, call func() error) int {
	var calls sync.WaitGroup
	var successes atomic.Int32
	for range 6 {
		calls.Go(func() {
			if err := call(); err == nil {
				successes.Add(1)
			} else {
				assert.True(t, app.HasCode(err, code), err)
			}
		})
	}
	calls.Wait()
	return int(successes.Load())
}

func TestOneOfSeveralCreatesOrDeletesOfALimitSucceeds(t *testing.T) {
	w, ctx := apptest.New(t, apptest.Options{}), t.Context()
	limit := app.LimitRequest{Namespace: "ours", Key: "key", InDatabase: true, Limit: 2}
	for range 20 {
		assert.Equal(t, 1, successesOf(t, app.CodeExists, func() error { return w.Locks.CreateLimit(ctx, apptest.Admin(), limit) }))
		assert.Equal(t, 1, successesOf(t, app.CodeNotFound, func() error { return w.Locks.DeleteLimit(ctx, apptest.Admin(), limit) }))
	}
	assert.True(t, app.HasCode(w.Locks.UpdateLimit(ctx, apptest.Admin(), limit), app.CodeNotFound))
}

var specs = map[events.Kind]string{
	events.KindWorkflow: "spec: " + apptest.Waiting,
	events.KindTemplate: "spec: " + apptest.Waiting,
	events.KindCron:     "spec: " + apptest.LeapDays,
}

func TestADeleteChecksTheVersionThatItRemoves(t *testing.T) {
	for kind, text := range specs {
		w := apptest.New(t, apptest.Options{})
		uid := w.Apply(kind, job, text).UID
		seen := app.Preconditions{ResourceVersion: strconv.Itoa(w.Store.Listing(uid).Version)}
		w.Store.AfterNextFind(func() {
			if kind == events.KindWorkflow {
				require.NoError(t, failure(w.Workflows.Suspend(t.Context(), apptest.Admin(), job)))
			} else {
				require.NoError(t, failure(w.Manifests.Update(t.Context(), apptest.Admin(), w.Request(kind, job, text))))
			}
		})
		assert.True(t, app.HasCode(remove(t, w, kind, seen), app.CodeAborted), kind)
		assert.True(t, w.Store.Listing(uid).Live, kind)
	}
}

func TestADeleteLeavesTheNextObjectOfTheNameAlone(t *testing.T) {
	for kind, text := range specs {
		w := apptest.New(t, apptest.Options{})
		first, next := w.Apply(kind, job, text), app.Ref{}
		w.Store.AfterNextFind(func() {
			require.NoError(t, remove(t, w, kind, app.Preconditions{}))
			next = w.Apply(kind, job, text)
		})
		assert.Error(t, remove(t, w, kind, app.Preconditions{UID: first.UID}), kind)
		assert.True(t, w.Store.Listing(next.UID).Live, kind)
	}
}

func TestACronThatIsDeletedMeanwhileTakesNoCommand(t *testing.T) {
	for name, command := range map[string]func(*apptest.World) (app.Written, error){
		"suspend": func(w *apptest.World) (app.Written, error) { return w.Crons.Suspend(t.Context(), apptest.Admin(), job) },
		"update": func(w *apptest.World) (app.Written, error) {
			return w.Manifests.Update(t.Context(), apptest.Admin(), w.Request(events.KindCron, job, specs[events.KindCron]))
		},
	} {
		w := apptest.New(t, apptest.Options{})
		w.Apply(events.KindCron, job, specs[events.KindCron])
		w.Store.AfterNextFind(func() { require.NoError(t, remove(t, w, events.KindCron, app.Preconditions{})) })
		assert.True(t, app.HasCode(failure(command(w)), app.CodeNotFound), name)
	}
}

func TestAWorkflowThatEndsMeanwhileIsNotShutDown(t *testing.T) {
	w := apptest.New(t, apptest.Options{})
	waiting(w, job)
	w.Store.AfterNextFind(func() { require.NoError(t, failure(terminate(t, w, job))) })
	assert.ErrorIs(t, failure(terminate(t, w, job)), app.ErrCompleted)
}

func TestWhatRacesAPurgeFindsNothing(t *testing.T) {
	ctx, admin := t.Context(), apptest.Admin()
	get := app.GetRequest{Kind: events.KindWorkflow, Ref: job}
	for name, call := range map[string]func(*apptest.World) error{
		"retry": func(w *apptest.World) error {
			return failure(w.Workflows.Retry(ctx, admin, app.RetryRequest{Ref: job}))
		},
		"suspend":   func(w *apptest.World) error { return failure(w.Workflows.Suspend(ctx, admin, job)) },
		"terminate": func(w *apptest.World) error { return failure(terminate(t, w, job)) },
		"delete":    func(w *apptest.World) error { return remove(t, w, events.KindWorkflow, app.Preconditions{}) },
		"get":       func(w *apptest.World) error { return failure(w.Objects.Get(ctx, admin, get)) },
		"resubmit": func(w *apptest.World) error {
			return failure(w.Submissions.Resubmit(ctx, admin, app.ResubmitRequest{Ref: job}))
		},
	} {
		w := apptest.New(t, apptest.Options{})
		ref := finished(t, w, job)
		require.NoError(t, failure(w.Objects.Get(ctx, admin, get)), "its fold is kept")
		w.Store.AfterNextFind(func() { require.NoError(t, failure(w.Workflows.Purge(ctx, admin, app.PurgeRequest{Ref: ref}))) })
		err := call(w)
		assert.True(t, app.HasCode(err, app.CodeNotFound), "%s gives %v", name, err)
	}
}
