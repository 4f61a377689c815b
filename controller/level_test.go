package controller_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/events/eventstest"
)

// installation is replicas of several releases on one store and one clock.
type installation struct {
	*testing.T
	now      time.Time
	store    *storetest.Memory
	executor inTurn
}

func newInstallation(t *testing.T) *installation {
	i := &installation{T: t, now: time.Date(2030, 1, 1, 0, 0, 30, 0, time.UTC)}
	i.store = storetest.NewMemory(func() time.Time { return i.now })
	return i
}

func (i *installation) join(format events.Format) *storetest.Memory {
	store, err := i.store.Join(format)
	require.NoError(i, err)
	return store
}

func (i *installation) start(name string, format events.Format) *controller.Controller {
	store := i.join(format)
	return controller.New(controller.Config{
		Store: store, Peers: store, Replica: name, Cluster: acceptingCluster{}, Executor: &i.executor,
		Entropy: rand.Reader,
	})
}

// run lets time pass, a second at a time, in which only these replicas work.
func (i *installation) run(length time.Duration, replicas ...*controller.Controller) {
	for end := i.now.Add(length); i.now.Before(end); i.now = i.now.Add(time.Second) {
		for _, replica := range replicas {
			require.NoError(i, replica.Poll(i.Context()))
			i.executor.drain(i.Context())
		}
	}
}

func manifest[M any](t *testing.T, name, body string) *M {
	documents, err := spec.ReadDocuments(fmt.Appendf(nil, "{metadata: {name: %s, namespace: a}, spec: {%s}}", name, body))
	require.NoError(t, err)
	decoded := new(M)
	require.NoError(t, documents[0].Decode(decoded).Err())
	return decoded
}

const (
	waitsAMinute = "entrypoint: a, templates: [{name: a, suspend: {duration: 1m}}]"
	locked       = "synchronization: {semaphores: [{database: {key: slots}}]}, " + waitsAMinute
	memoized     = `entrypoint: a, templates: [{name: a, memoize: {key: k, cache: {configMap: {name: results}}},
  steps: [[{name: b, template: b}]]}, {name: b, suspend: {duration: "0"}}]`
)

func (i *installation) submit(by *controller.Controller, name, body string) events.Stream {
	listing, err := by.Submissions.Submit(i.Context(), controller.Request{}, manifest[spec.Workflow](i.T, name, body))
	require.NoError(i, err)
	return listing.Stream
}

func (i *installation) phase(stream events.Stream) events.Phase {
	return i.store.Listing(stream.UID).Phase
}

// writable gives the level that a workflow's rules are told when this replica decides.
func (i *installation) writable(by *controller.Controller, stream events.Stream) (level events.Level) {
	listing, err := by.Workflows.Command(i.Context(), stream, workflow.Recheck{})
	require.NoError(i, err)
	require.NoError(i, by.Workflows.View(i.Context(), listing, func(state *workflow.State) { level = state.Writable }))
	return level
}

func TestRulesMayWriteALevelOnceTheLastOlderReplicaHasGone(t *testing.T) {
	i := newInstallation(t)
	older, newer := i.start("older", events.Current), i.start("newer", eventstest.Next)
	i.run(2*controller.LeaseLength, older, newer)
	stream := i.submit(older, "job", waitsAMinute)
	assert.False(t, i.writable(newer, stream).Allows(eventstest.NextLevel))

	i.run(controller.LeaseLength-2*time.Second, newer) // The older one is frozen, and its lease still runs.
	assert.False(t, i.writable(newer, stream).Allows(eventstest.NextLevel))
	i.run(2*time.Second, newer)
	assert.True(t, i.writable(newer, stream).Allows(eventstest.NextLevel))

	require.ErrorIs(t, older.Poll(t.Context()), controller.ErrOutdated)
	_, err := older.Workflows.Command(t.Context(), stream, workflow.Delete{Actor: "user"})
	require.ErrorIs(t, err, controller.ErrOutdated)
	i.run(time.Minute, newer)
	assert.Equal(t, events.Succeeded, i.phase(stream))
}

func TestAReplicaWritesNothingWhereItMeetsWhatItDoesNotKnow(t *testing.T) {
	for name, addition := range map[string]events.Event{
		"an event": eventstest.Foretold{}, "a field": eventstest.WorkflowSuspended{Reason: "new"},
	} {
		t.Run(name, func(t *testing.T) { meet(t, addition) })
	}
}

func meet(t *testing.T, addition events.Event) {
	i, ctx, request := newInstallation(t), t.Context(), controller.Request{}
	c := i.start("only", events.Current)
	template := manifest[spec.WorkflowTemplate](t, "stored", waitsAMinute)
	stored, err := c.Templates.Create(ctx, request, events.KindTemplate, template)
	require.NoError(t, err)
	const everyMinute = "schedules: ['* * * * *'], workflowSpec: {" + waitsAMinute + "}"
	ticking, err := c.Crons.Create(ctx, request, manifest[spec.CronWorkflow](t, "ticking", everyMinute))
	require.NoError(t, err)
	require.NoError(t, c.Locks.SetLimit(ctx, "user", "a", "slots", new(0)))
	require.NoError(t, c.Caches.Clear(ctx, "user", "a", "results"))
	i.run(time.Second, c)
	job, waiter := i.submit(c, "job", waitsAMinute), i.submit(c, "waiter", locked)
	i.submit(c, "saver", memoized)
	i.run(5*time.Second, c)

	// This writer has not raised the level, so nothing but its events tells the replica.
	writer := i.join(events.Current.With(events.Latest, addition))
	for _, head := range i.store.All() {
		if head.Stream != waiter {
			listing := i.store.Listing(head.Stream.UID)
			listing.Version++
			record := events.Record{Version: listing.Version, Time: i.now, Event: addition}
			require.NoError(t, writer.Append(ctx, controller.Change{
				Stream: head.Stream, Expected: head.Version, Records: []events.Record{record}, Listing: listing,
				WakeAt: head.WakeAt, Nudges: head.Nudges,
			}))
		}
	}
	before := i.store.All()
	bystander, reader := i.submit(c, "bystander", waitsAMinute), i.submit(c, "reader", memoized)
	i.run(10*time.Minute, c)

	_, err = c.Workflows.Command(ctx, job, workflow.Delete{Actor: "user"})
	require.ErrorIs(t, err, events.ErrNewerFormat)
	_, err = c.Crons.Command(ctx, ticking.Stream, "user", cron.Suspend)
	require.ErrorIs(t, err, events.ErrNewerFormat)
	_, err = c.Templates.Update(ctx, request, events.KindTemplate, template)
	require.ErrorIs(t, err, events.ErrNewerFormat)
	require.ErrorIs(t, c.Templates.DeleteListed(ctx, "user", i.store.Listing(stored.Stream.UID)), events.ErrNewerFormat)
	require.ErrorIs(t, c.Locks.SetLimit(ctx, "user", "a", "slots", new(1)), events.ErrNewerFormat)
	require.ErrorIs(t, c.Caches.Clear(ctx, "user", "a", "results"), events.ErrNewerFormat)

	assert.Equal(t, before, i.store.All()[:len(before)], "no version and no wake time has moved")
	assert.Equal(t, events.Pending, i.phase(waiter))
	assert.Equal(t, events.Running, i.phase(reader), "it waits for the cache's entry")
	assert.Equal(t, events.Succeeded, i.phase(bystander))
}
