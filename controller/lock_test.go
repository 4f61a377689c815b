package controller_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// countingStore counts what a replica asks of the store.
type countingStore struct {
	*storetest.Memory
	// beforeAppend, if set, runs ahead of each.
	beforeAppend func([]controller.Change)

	mu                         sync.Mutex
	appends, mostChanges, rows int
	// reads are of histories, by their UIDs.
	reads map[string]int
}

func (s *countingStore) count(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *countingStore) Append(ctx context.Context, changes ...controller.Change) error {
	if s.beforeAppend != nil {
		s.beforeAppend(changes)
	}
	s.count(func() { s.appends, s.mostChanges = s.appends+1, max(s.mostChanges, len(changes)) })
	return s.Memory.Append(ctx, changes...)
}

func (s *countingStore) Events(ctx context.Context, uid string, after, limit int) ([]events.Record, error) {
	s.count(func() { s.reads[uid]++ })
	return s.Memory.Events(ctx, uid, after, limit)
}

func (s *countingStore) Page(ctx context.Context, uid string, after, limit int) (controller.Page, error) {
	s.count(func() { s.reads[uid]++ })
	return s.Memory.Page(ctx, uid, after, limit)
}

func (s *countingStore) Heads(ctx context.Context, uids ...string) ([]controller.Head, error) {
	s.count(func() { s.rows += len(uids) })
	return s.Memory.Heads(ctx, uids...)
}

// quietCluster has one ConfigMap, and pods that run until they are taken away. It tells of nothing by itself.
type quietCluster struct {
	controller.Cluster
	limit string
	pods  []*corev1.Pod
}

func (c *quietCluster) ConfigMap(context.Context, string, string) (*corev1.ConfigMap, error) {
	return &corev1.ConfigMap{Data: map[string]string{"jobs": c.limit}}, nil
}

func (c *quietCluster) CreatePod(_ context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	wanted.UID, wanted.Status.Phase = "uid", corev1.PodRunning
	wanted.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: spec.MainContainer, State: running}}
	c.pods = append(c.pods, wanted)
	return wanted, nil
}

func (c *quietCluster) FindPods(context.Context, pod.Owner, []string) ([]*corev1.Pod, error) {
	return c.pods, nil
}

// sharedExecutor is inTurn for several goroutines, without the work on logs.
type sharedExecutor struct {
	mu sync.Mutex
	*inTurn
}

func (e *sharedExecutor) Go(place controller.Place, job func(context.Context)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if place.Queue != controller.QueueLogs && place.Queue != controller.QueueFollowedLogs {
		e.inTurn.Go(place, job)
	}
}

// site is an installation with one replica at a time, whose UIDs, and so its safety beats, are the same in every run.
type site struct {
	*installation
	*controller.Controller
	counted *countingStore
	cluster *quietCluster
	entropy *rand.ChaCha8
	policy  controller.Policy
}

func newSite(t *testing.T, policy controller.Policy) *site {
	s := &site{
		installation: newInstallation(t), cluster: &quietCluster{limit: "1"}, entropy: rand.NewChaCha8([32]byte{}), policy: policy,
	}
	s.counted = &countingStore{Memory: s.store, reads: map[string]int{}}
	s.restart()
	return s
}

func (s *site) replica(store controller.Store) *controller.Controller {
	return controller.New(controller.Config{
		Store: store, Cluster: s.cluster, Executor: &sharedExecutor{inTurn: &s.executor}, Entropy: s.entropy, Policy: s.policy,
	})
}

func (s *site) restart() { s.Controller = s.replica(s.counted) }

func (s *site) pass(length time.Duration) { s.run(length, s.Controller) }

// begin submits a workflow, and lets it get as far as it can.
func (s *site) begin(name, body string) events.Stream {
	stream := s.submit(s.Controller, name, body)
	s.pass(time.Second)
	return stream
}

func (s *site) command(stream events.Stream, input workflow.Input) {
	_, err := s.Workflows.Command(s.Context(), stream, input)
	assert.NoError(s, err)
}

func (s *site) phaseOf(stream events.Stream) events.Phase { return s.store.Listing(stream.UID).Phase }

func (s *site) folded(stream events.Stream) *workflow.State {
	state, err := controller.LoadWorkflow(s.Context(), s.store, stream)
	require.NoError(s, err)
	return state
}

const (
	waitsForAUser = "entrypoint: a, templates: [{name: a, suspend: {}}]"
	semaphore     = "synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: jobs}}]}, "
)

// mutexes is the field, for as many as there are names.
func mutexes(names ...string) string {
	return `synchronization: {mutexes: [{name: "` + strings.Join(names, `"}, {name: "`) + `"}]}, `
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

func TestABusyLockHoldsUpNoOtherAndItsWaitersShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, controller.Policy{})
		var queue []events.Stream
		for _, name := range numbered("w", 20) {
			queue = append(queue, s.begin(name, mutexes("busy")+waitsForAUser))
		}
		bystander := s.begin("bystander", mutexes("other")+waitsForAUser)

		database := make(chan struct{})
		s.counted.appends, s.counted.beforeAppend = 0, func(changes []controller.Change) {
			if changes[len(changes)-1].Stream.Name == "Mutex/busy" {
				<-database
			}
		}
		var users sync.WaitGroup
		for _, stream := range queue {
			users.Go(func() { s.command(stream, workflow.Shutdown{Strategy: spec.ShutdownTerminate}) })
		}
		synctest.Wait()
		s.command(bystander, workflow.ResumeAll{})
		assert.Equal(t, events.Succeeded, s.phaseOf(bystander))

		close(database)
		users.Wait()
		assert.Equal(t, 3, s.counted.appends, "the bystander's, the one that was held up, and one for the other 19")
		assert.False(t, s.store.Listing(lock.ParseName("a/Mutex/busy").Stream().UID).Live)
	})
}

func TestALostRaceForALockFoldsNothingAgain(t *testing.T) {
	s := newSite(t, controller.Policy{})
	other := s.replica(s.store)
	semaphore := lock.ParseName("a/Database/slots").Stream()
	require.NoError(t, other.Locks.SetLimit(t.Context(), "", "a", "slots", new(1)))
	// Another replica gets in ahead of the first try of each commit.
	lost := 0
	s.counted.beforeAppend = func(changes []controller.Change) {
		if changes[len(changes)-1].Stream == semaphore && s.counted.appends != lost {
			require.NoError(t, other.Locks.SetLimit(t.Context(), "", "a", "slots", new(1)))
			lost = s.counted.appends + 1
		}
	}
	first, second := s.begin("first", locked), s.begin("second", locked)
	assert.Equal(t, []events.Phase{events.Running, events.Pending}, []events.Phase{s.phaseOf(first), s.phaseOf(second)})
	s.pass(time.Minute)
	assert.Equal(t, []events.Phase{events.Succeeded, events.Running}, []events.Phase{s.phaseOf(first), s.phaseOf(second)})
	assert.Positive(t, lost)
	assert.Zero(t, s.counted.reads[first.UID]+s.counted.reads[second.UID])
}

func TestAClaimOnSeveralLocksGetsThemWhenTheLastIsFree(t *testing.T) {
	s := newSite(t, controller.Policy{})
	left, right := s.begin("left", mutexes("l")+waitsForAUser), s.begin("right", mutexes("r")+waitsForAUser)
	both := s.begin("both", mutexes("l", "r")+waitsForAUser)
	s.command(left, workflow.ResumeAll{})
	s.pass(time.Second)
	assert.Equal(t, events.Pending, s.phaseOf(both))
	s.command(right, workflow.ResumeAll{})
	s.pass(time.Second)
	assert.Equal(t, events.Running, s.phaseOf(both))
}

func TestADeletedWorkflowThatALockHasNudgedOwesNothing(t *testing.T) {
	s := newSite(t, controller.Policy{})
	const body = "ttlStrategy: {secondsAfterCompletion: 86400}, entrypoint: a, templates: [{name: a, " + semaphore +
		"suspend: {duration: '0'}}]"
	stream := s.begin("w", body)
	require.Equal(t, events.Succeeded, s.phaseOf(stream))
	s.command(stream, workflow.Delete{})
	heads, err := s.store.Heads(t.Context(), stream.UID)
	require.NoError(t, err)
	assert.Zero(t, heads[0].WakeAt, "a wake time would keep it from being purged")
}

func TestAnAbandonedWorkflowGivesUpItsLocksAtOnce(t *testing.T) {
	s := newSite(t, controller.Policy{})
	var queue []events.Stream
	for _, name := range []string{"holder", "next", "gone", "last"} {
		queue = append(queue, s.begin(name, mutexes("m")+waitsForAUser))
	}
	for _, stream := range []events.Stream{queue[2], queue[0]} {
		s.command(stream, workflow.Halt{Reason: "a bug"})
		s.command(stream, workflow.Delete{})
	}
	s.cluster.Cluster = emptyCluster{}
	s.pass(time.Second)
	assert.Equal(t, events.Running, s.phaseOf(queue[1]))
	s.command(queue[1], workflow.ResumeAll{})
	s.pass(time.Second)
	assert.Equal(t, events.Running, s.phaseOf(queue[3]))
}

// emptyCluster has nothing for an abandoned workflow's clean-up to find.
type emptyCluster struct{ controller.Cluster }

func (emptyCluster) Inventory(context.Context) ([]*corev1.Pod, []pod.Ref, error) {
	return nil, nil, nil
}
func (emptyCluster) Objects(context.Context) ([]pod.ObjectRef, error) { return nil, nil }
func (emptyCluster) DeleteBudget(context.Context, pod.Ref) error      { return nil }

func TestThousandsOfLocksAtOnceAreRefused(t *testing.T) {
	s := newSite(t, controller.Policy{})
	greedy := manifest[spec.Workflow](t, "greedy", mutexes(numbered("m", 6_000)...)+waitsForAUser)
	_, err := s.Submissions.Submit(t.Context(), controller.Request{}, greedy)
	require.ErrorContains(t, err, "spec.synchronization: names 6000 locks, and the limit is 100")
	assert.Equal(t, events.Running, s.phaseOf(s.begin("most", mutexes(numbered("m", spec.MaxLocks)...)+waitsForAUser)))
}

func loopOver(count int, template string) string {
	return fmt.Sprintf(`entrypoint: a, templates: [{name: a, steps: [[{name: s, template: b, withSequence: {count: %d},
  arguments: {parameters: [{name: i, value: "{{item}}"}]}}]]}, {name: b, inputs: {parameters: [{name: i}]}, %s}]`, count, template)
}

func TestALoopOverManyLocksIsCutIntoCommits(t *testing.T) {
	s := newSite(t, controller.Policy{})
	stream := s.begin("w", loopOver(300, mutexes(numbered("m-{{inputs.parameters.i}}-", 10)...)+"suspend: {}"))
	requests := s.folded(stream).LockRequests()
	require.Len(t, requests, 300)
	assert.False(t, slices.ContainsFunc(requests, func(request *workflow.LockRequest) bool { return !request.Held }))

	s.command(stream, workflow.Shutdown{Strategy: spec.ShutdownTerminate})
	s.pass(time.Second)
	assert.Equal(t, events.Failed, s.phaseOf(stream))
	assert.Less(t, s.counted.mostChanges, 600, "of 3,000 locks")
}
