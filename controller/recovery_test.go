package controller_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// keepingCluster has the pods that were created, which never end.
type keepingCluster struct {
	acceptingCluster
	pods []*corev1.Pod
}

func (c *keepingCluster) CreatePod(ctx context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	for _, existing := range c.pods {
		if existing.Name == wanted.Name {
			return existing, nil
		}
	}
	c.pods = append(c.pods, wanted)
	return c.acceptingCluster.CreatePod(ctx, wanted)
}

func (c *keepingCluster) DeletePod(_ context.Context, ref pod.Ref, _ bool) error {
	c.pods = slices.DeleteFunc(c.pods, func(each *corev1.Pod) bool { return each.Name == ref.Name })
	return nil
}

func (c *keepingCluster) FindPods(context.Context, pod.Owner, []string) ([]*corev1.Pod, error) {
	return c.pods, nil
}

func (c *keepingCluster) Inventory(context.Context) ([]*corev1.Pod, []pod.Ref, error) {
	return c.pods, nil, nil
}

// shakyDatabase is a store whose history and clock a test moves at will.
type shakyDatabase struct {
	*storetest.Memory
	t       *testing.T
	now     time.Time
	cluster keepingCluster
}

func newShakyDatabase(t *testing.T) *shakyDatabase {
	d := &shakyDatabase{t: t, now: time.Date(2030, time.January, 1, 0, 0, 1, 0, time.UTC)}
	d.Memory = storetest.NewMemory(func() time.Time { return d.now })
	return d
}

// shakenReplica does nothing until it is told to.
type shakenReplica struct {
	*controller.Controller
	t    *testing.T
	jobs inTurn
}

func (d *shakyDatabase) replica() *shakenReplica {
	store, err := d.Join(events.Current)
	require.NoError(d.t, err)
	r := &shakenReplica{t: d.t}
	r.Controller = controller.New(controller.Config{Store: store, Cluster: &d.cluster, Executor: &r.jobs, Entropy: rand.Reader})
	return r
}

func (r *shakenReplica) poll() {
	require.NoError(r.t, r.Poll(r.t.Context()))
	r.jobs.drain(r.t.Context())
}

func decoded[T any](t *testing.T, name, body string) *T {
	documents, err := spec.ReadDocuments(fmt.Appendf(nil, "{metadata: {name: %s, namespace: team}, spec: %s}", name, body))
	require.NoError(t, err)
	manifest := new(T)
	require.NoError(t, documents[0].Decode(manifest).Err())
	return manifest
}

const (
	suspends   = "{entrypoint: a, templates: [{name: a, suspend: {}}]}"
	holdsMutex = "{entrypoint: a, synchronization: {mutexes: [{name: m}]}, templates: [{name: a, suspend: {}}]}"
	startsAPod = "{entrypoint: a, templates: [{name: a, container: {image: a, command: [a]}}]}"
)

func (r *shakenReplica) submit(name, body string) events.Stream {
	listing, err := r.Submissions.Submit(r.t.Context(), controller.Request{}, decoded[spec.Workflow](r.t, name, body))
	require.NoError(r.t, err)
	r.jobs.drain(r.t.Context())
	return listing.Stream
}

func (r *shakenReplica) command(stream events.Stream, input workflow.Input) {
	_, err := r.Workflows.Command(r.t.Context(), stream, input)
	require.NoError(r.t, err)
	r.jobs.drain(r.t.Context())
}

func (r *shakenReplica) createCron() events.Stream {
	manifest := decoded[spec.CronWorkflow](r.t, "job", "{schedules: ['* * * * *'], workflowSpec: "+suspends+"}")
	listing, err := r.Crons.Create(r.t.Context(), controller.Request{}, manifest)
	require.NoError(r.t, err)
	r.poll()
	return listing.Stream
}

func (d *shakyDatabase) head(stream events.Stream) controller.Head {
	heads, err := d.Heads(d.t.Context(), stream.UID)
	require.NoError(d.t, err)
	return heads[0]
}

func recorded[E events.Event](d *shakyDatabase) (found []E) {
	for _, head := range d.All() {
		require.NoError(d.t, controller.CatchUp(d.t.Context(), d, head.Stream.UID, 0, func(record events.Record) {
			if event, is := record.Event.(E); is {
				found = append(found, event)
			}
		}))
	}
	return found
}

// No replica polls here, so only the tips can tell the histories apart.
func TestAMutexKeepsOneHolderHoweverFarTheNewHistoryHasGone(t *testing.T) {
	for queued := range 6 {
		d := newShakyDatabase(t)
		stale, other := d.replica(), d.replica()
		holder := stale.submit("holder", holdsMutex)
		standby := d.Standby()
		stale.command(holder, workflow.ResumeAll{})
		d.Promote(standby)
		for i := range queued {
			other.submit(fmt.Sprint("queued-", i), holdsMutex)
		}
		stale.submit("late", holdsMutex)
		assert.Len(t, recorded[events.LockAcquired](d), 1, "with %d queued", queued)
		assert.Len(t, recorded[events.LockAwaited](d), queued+1)
	}
}

func TestAWorkflowsStateFromLostCommitsIsNotAppendedTo(t *testing.T) {
	d := newShakyDatabase(t)
	stale, other := d.replica(), d.replica()
	stream := stale.submit("w", suspends)
	standby := d.Standby()
	stale.command(stream, workflow.Suspend{})
	lostVersion := d.head(stream).Version
	d.Promote(standby)
	other.command(stream, workflow.SetNodes{Selector: selectorOf(t, "templateName=a"), Message: "kept"})
	require.Equal(t, lostVersion, d.head(stream).Version)

	stale.command(stream, workflow.Suspend{})
	assert.Len(t, recorded[events.WorkflowSuspended](d), 1)
}

func selectorOf(t *testing.T, text string) workflow.Selector {
	selector, err := workflow.ParseSelector(text)
	require.NoError(t, err)
	return selector
}

func TestARewindIsRecordedOnceWithTheWorkflowsThatItOrphaned(t *testing.T) {
	d := newShakyDatabase(t)
	r := d.replica()
	r.submit("kept", startsAPod)
	d.Promote(d.Standby())
	r.poll()
	assert.Empty(t, recorded[events.HistoryRewound](d), "a failover that loses nothing is no rewind")

	standby, keptUntil, era := d.Standby(), d.now, r.Era()
	d.now = d.now.Add(time.Second)
	r.submit("lost", startsAPod)
	d.Promote(standby)
	r.poll()
	r.poll()
	want := events.HistoryRewound{KeptUntil: keptUntil, UnknownWorkflows: []string{"team/lost"}}
	assert.Equal(t, []events.HistoryRewound{want}, recorded[events.HistoryRewound](d))
	assert.Equal(t, era+1, r.Era())
}

func TestAPodThatOnlyLostCommitsWantIsNotCreated(t *testing.T) {
	d := newShakyDatabase(t)
	r, standby := d.replica(), d.Standby()
	_, err := r.Submissions.Submit(t.Context(), controller.Request{}, decoded[spec.Workflow](t, "lost", startsAPod))
	require.NoError(t, err)
	d.Promote(standby)
	r.poll()
	assert.Empty(t, d.cluster.pods)
}

func TestAPodOfLostCommitsIsAdoptedOnlyIfItHasTheSameInputs(t *testing.T) {
	const byInput = `{entrypoint: main, templates: [
		{name: main, steps: [[{name: ask, template: ask}],
			[{name: use, template: use, arguments: {parameters: [{name: to, value: "{{steps.ask.outputs.parameters.to}}"}]}}]]},
		{name: ask, suspend: {}, outputs: {parameters: [{name: to, valueFrom: {supplied: {}}}]}},
		{name: use, inputs: {parameters: [{name: to}]}, container: {image: a, command: [a, "{{inputs.parameters.to}}"]}}]}`
	const byGlobal = `{entrypoint: main, templates: [
		{name: main, steps: [[{name: ask, template: ask}], [{name: use, template: use}]]},
		{name: ask, suspend: {}, outputs: {parameters: [{name: to, globalName: to, valueFrom: {supplied: {}}}]}},
		{name: use, container: {image: a, command: [a, "{{workflow.outputs.parameters.to}}"]}}]}`
	for _, each := range []struct {
		manifest, again string
		replaced        int
	}{{byInput, "staging", 0}, {byInput, "production", 1}, {byGlobal, "staging", 0}, {byGlobal, "production", 1}} {
		d := newShakyDatabase(t)
		r := d.replica()
		stream := r.submit("w", each.manifest)
		approve := func(to string) {
			outputs := map[string]string{"to": to}
			r.command(stream, workflow.SetNodes{Selector: selectorOf(t, "templateName=ask"), Phase: events.Succeeded, Outputs: outputs})
		}
		standby := d.Standby()
		approve("staging")
		d.Promote(standby)
		r.poll()
		approve(each.again)
		assert.Len(t, recorded[events.PodReplaced](d), each.replaced, each)
		require.Len(t, d.cluster.pods, 1)
		assert.Contains(t, d.cluster.pods[0].String(), each.again)
	}
}

func TestACronWhoseNudgesWereLostIsNotLeftOverdue(t *testing.T) {
	d := newShakyDatabase(t)
	r := d.replica()
	cron := r.createCron()
	d.now = d.now.Add(time.Minute)
	r.poll()
	standby := d.Standby()
	run := recorded[events.CronTickFired](d)[0].Run
	r.command(events.Stream{UID: run.UID, Kind: events.KindWorkflow, Namespace: "team", Name: run.Name}, workflow.ResumeAll{})
	r.poll()
	d.Promote(standby)
	d.now = d.now.Add(time.Minute)
	r.poll()
	assert.True(t, d.head(cron).WakeAt.After(d.now))
	assert.Len(t, recorded[events.CronTickFired](d), 2)
}

func TestAWaitThatBeganInTheFutureBeginsAgain(t *testing.T) {
	d := newShakyDatabase(t)
	r := d.replica()
	d.now = d.now.Add(time.Hour)
	stream := r.submit("w", "{entrypoint: a, templates: [{name: a, suspend: {duration: 30s}}]}")
	r.poll()
	d.now = d.now.Add(-time.Hour)
	r.poll()
	d.now = d.now.Add(29 * time.Second)
	r.poll()
	assert.Equal(t, events.Running, d.head(stream).Phase)
	d.now = d.now.Add(time.Second)
	r.poll()
	assert.Equal(t, events.Succeeded, d.head(stream).Phase)
}

func TestWorkGoesOnAfterTheClockHasJumpedAheadAndBack(t *testing.T) {
	for name, restarts := range map[string]bool{"under a replica": false, "while none runs": true} {
		t.Run(name, func(t *testing.T) {
			const jump = time.Hour
			d := newShakyDatabase(t)
			r := d.replica()
			r.createCron()
			running := r.submit("running", startsAPod)
			d.now = d.now.Add(jump)
			r.poll()
			d.now = d.now.Add(-jump)
			if restarts {
				r = d.replica()
			}
			r.poll()
			stranded, err := d.Stranded(t.Context(), events.AllShards)
			require.NoError(t, err)
			assert.Empty(t, stranded)
			assert.False(t, d.head(running).WakeAt.IsZero())

			d.now = d.now.Add(time.Minute)
			r.poll()
			fired := recorded[events.CronTickFired](d)
			assert.Equal(t, d.now.Truncate(time.Minute), fired[len(fired)-1].ScheduledTime)
			assert.NotEmpty(t, recorded[events.ClockWentBack](d))
		})
	}
}
