package postgres_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// life is one process, from its start until a commit that is fatal to it. It does its jobs when the test says.
type life struct {
	*postgres.Store
	t       *testing.T
	engine  *controller.Controller
	log     bytes.Buffer
	isFatal func(controller.Change) bool
	jobs    []func(context.Context)
	died    bool
	ahead   time.Duration
}

func begin(t *testing.T, store *postgres.Store, build string, isFatal func(controller.Change) bool) *life {
	l := &life{Store: store, t: t, isFatal: isFatal}
	l.engine = controller.New(controller.Config{
		Store: l, Suspects: store.Suspects(), Build: build, Executor: l, Cluster: noConfigMaps{},
		Entropy: rand.Reader, Log: zerolog.New(&l.log),
	})
	return l
}

type noConfigMaps struct{ controller.Cluster }

func (noConfigMaps) ConfigMap(context.Context, string, string) (*corev1.ConfigMap, error) {
	return nil, nil
}

// Go leaves the clean-up undone.
func (l *life) Go(place controller.Place, job func(context.Context)) {
	if place.Queue != controller.QueueCleanUp {
		l.jobs = append(l.jobs, job)
	}
}

func (l *life) Waiting(controller.Queue, string) int { return 0 }

// after has the process start that much later.
func (l *life) after(wait time.Duration) *life {
	l.ahead = wait
	return l
}

func (l *life) Now() time.Time { return l.Store.Now().Add(l.ahead) }

// Due has every wake time passed.
func (l *life) Due(ctx context.Context, shards events.Shards, _ time.Duration, limit int) ([]controller.Head, error) {
	return l.Store.Due(ctx, shards, 24*time.Hour, limit)
}

// Append takes long enough for a fatal turn to be noticed, and then ends its goroutine where it stands.
func (l *life) Append(ctx context.Context, changes ...controller.Change) error {
	if !slices.ContainsFunc(changes, l.isFatal) {
		return l.Store.Append(ctx, changes...)
	}
	for range 2 {
		assert.NoError(l.t, l.engine.Suspects.Watch(ctx))
	}
	l.died = true
	runtime.Goexit()
	return nil
}

// work reports whether the process has lived through it.
func (l *life) work() bool {
	require.NoError(l.t, l.engine.Poll(l.t.Context()))
	for ; len(l.jobs) > 0 && !l.died; l.jobs = l.jobs[1:] {
		var job sync.WaitGroup
		job.Go(func() { l.jobs[0](l.t.Context()) })
		job.Wait()
	}
	if !l.died {
		require.NoError(l.t, l.engine.Suspects.Watch(l.t.Context()))
	}
	return !l.died
}

// submit starts a workflow that needs several decisions after its first.
func (l *life) submit(name string) events.Stream {
	documents, err := spec.ReadDocuments([]byte(`{entrypoint: m, templates: [{name: pass, suspend: {duration: "0"}},
		{name: m, steps: [[{name: s, template: pass, withSequence: {count: 600}}]]}]}`))
	require.NoError(l.t, err)
	manifest := &spec.Workflow{}
	manifest.Metadata.Name = name
	require.NoError(l.t, documents[0].Decode(&manifest.Spec).Err())
	listing, err := l.engine.Submissions.Submit(l.t.Context(), controller.Request{}, manifest)
	require.NoError(l.t, err)
	for ; len(l.state(listing.Stream).Nodes) == 0; l.jobs = l.jobs[1:] {
		l.jobs[0](l.t.Context())
	}
	l.jobs = nil
	return listing.Stream
}

func (l *life) state(stream events.Stream) *workflow.State {
	state, err := controller.LoadWorkflow(l.t.Context(), l.Store, stream)
	require.NoError(l.t, err)
	return state
}

func harmless(controller.Change) bool { return false }

func startsNodes(change controller.Change) bool {
	return slices.ContainsFunc(change.Records, func(r events.Record) bool { return events.Name(r.Event) == "NodeStarted" })
}

func TestAWorkflowThatKillsTheProcessIsHaltedNamedAndCanBeEnded(t *testing.T) {
	for name, example := range map[string]struct {
		isFatal func(controller.Change) bool
		deaths  int
		end     workflow.Input
	}{
		"by its rules": {startsNodes, 3, workflow.Shutdown{Strategy: spec.ShutdownTerminate}},
		"by its fold": {
			func(change controller.Change) bool { return bytes.Contains(change.Listing.Status, []byte("progress")) },
			4, workflow.Delete{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := open(t, postgrestest.NewDatabase(t))
			first := begin(t, store, "1", harmless)
			killer, innocent := first.submit("killer"), first.submit("innocent")
			require.NoError(t, store.Suspects().NoteSuspects(t.Context(), []string{innocent.UID, "no UID"}))
			isFatal := func(change controller.Change) bool { return change.Stream == killer && example.isFatal(change) }
			var logs bytes.Buffer
			for range example.deaths {
				short := begin(t, store, "1", isFatal)
				require.False(t, short.work())
				logs.Write(short.log.Bytes())
			}

			last := begin(t, store, "1", isFatal)
			require.True(t, last.work())
			assert.Equal(t, events.Succeeded, last.state(innocent).Phase)
			assert.Contains(t, logs.String()+last.log.String(), `"name":"killer","uid":"`+killer.UID+`","message":"halting`)
			onTrial, halted := last.engine.Suspects.Standing()
			assert.Zero(t, onTrial)
			assert.Equal(t, []events.Stream{killer}, halted)
			explanation, err := controller.Explain(t.Context(), store, killer)
			require.NoError(t, err)
			assert.Contains(t, fmt.Sprint(explanation), "the process died twice while it decided this alone")

			later := begin(t, store, "1", isFatal).after(time.Hour)
			require.True(t, later.work(), "a restart does not try it again")
			listing, err := later.engine.Workflows.Command(t.Context(), killer, example.end)
			require.NoError(t, err)
			assert.Equal(t, events.Error, listing.Phase)
			_, halted = later.engine.Suspects.Standing()
			assert.Empty(t, halted)
		})
	}
}

func TestAnotherReleaseGivesAHaltedWorkflowOneMoreTry(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	stream := begin(t, store, "1", harmless).submit("killer")
	for range 3 {
		require.False(t, begin(t, store, "1", startsNodes).work())
	}
	require.True(t, begin(t, store, "1", startsNodes).work())
	require.False(t, begin(t, store, "2", startsNodes).after(time.Hour).work())
	require.True(t, begin(t, store, "2", startsNodes).after(time.Hour).work())

	mended := begin(t, store, "3", harmless).after(2 * time.Hour)
	require.True(t, mended.work())
	assert.Equal(t, events.Succeeded, mended.state(stream).Phase)
}

func TestKillsThatAWorkflowMovesBetweenNeverHaltIt(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	stream := begin(t, store, "1", harmless).submit("unlucky")
	kills := 0
	for lived := false; !lived; {
		// It is killed twice at each version, which is once in a trial, and then gets one commit further.
		commits := 0
		if kills > 0 && kills%2 == 0 {
			commits = 1
		}
		lived = begin(t, store, "1", func(controller.Change) bool {
			commits--
			return commits < 0
		}).work()
		kills++
	}
	records, err := store.Events(t.Context(), stream.UID, 0, 0)
	require.NoError(t, err)
	assert.Greater(t, kills, 6)
	assert.IsType(t, events.WorkflowSucceeded{}, records[len(records)-1].Event)
	assert.False(t, slices.ContainsFunc(records, func(r events.Record) bool { return events.Name(r.Event) == "StreamHalted" }))
	standing, err := store.Suspects().Suspects(t.Context())
	require.NoError(t, err)
	assert.Empty(t, standing)
}

func TestQuickTurnsAreNotNoted(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	var l *life
	l = begin(t, store, "1", func(controller.Change) bool {
		assert.NoError(t, l.engine.Suspects.Watch(t.Context()))
		standing, err := store.Suspects().Suspects(t.Context())
		assert.NoError(t, err)
		assert.Empty(t, standing)
		return false
	})
	l.submit("quick")
	assert.True(t, l.work())
}
