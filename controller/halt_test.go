package controller_test

import (
	"context"
	"crypto/rand"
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

// faultyStore stands in for a fault in Wakeline's own code: it panics at one stream's next append.
type faultyStore struct {
	*storetest.Memory
	panicsFor string
}

func (s *faultyStore) Append(ctx context.Context, changes ...controller.Change) error {
	if changes[0].Stream.Name == s.panicsFor {
		s.panicsFor = ""
		panic("a bug")
	}
	return s.Memory.Append(ctx, changes...)
}

// acceptingCluster creates pods and does nothing else.
type acceptingCluster struct{ controller.Cluster }

func (acceptingCluster) CreatePod(_ context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	wanted.UID = "uid"
	return wanted, nil
}

func (acceptingCluster) FindPods(context.Context, pod.Owner, []string) ([]*corev1.Pod, error) {
	return nil, nil
}

type inTurn struct{ jobs []func(context.Context) }

func (e *inTurn) Go(_ controller.Place, job func(context.Context)) { e.jobs = append(e.jobs, job) }

func (e *inTurn) Waiting(controller.Queue, string) int { return len(e.jobs) }

func (e *inTurn) drain(ctx context.Context) {
	for ; len(e.jobs) > 0; e.jobs = e.jobs[1:] {
		e.jobs[0](ctx)
	}
}

func TestAPanicHaltsItsOwnStreamVisiblyUntilItPasses(t *testing.T) {
	now := time.Now()
	store, executor := &faultyStore{Memory: storetest.NewMemory(func() time.Time { return now })}, &inTurn{}
	c := controller.New(controller.Config{Store: store, Cluster: acceptingCluster{}, Executor: executor, Entropy: rand.Reader})
	submit := func(name string) events.Stream {
		manifest := &spec.Workflow{Spec: spec.WorkflowSpec{Entrypoint: "a", Templates: []spec.Template{{Name: "a", Container: &corev1.Container{Image: "a", Command: []string{"a"}}}}}}
		manifest.Metadata.Name = name
		listing, err := c.Submissions.Submit(t.Context(), controller.Request{}, manifest)
		require.NoError(t, err)
		return listing.Stream
	}
	state := func(stream events.Stream) *workflow.State {
		loaded, err := controller.LoadWorkflow(t.Context(), store, stream)
		require.NoError(t, err)
		return loaded
	}
	unlucky, other := submit("unlucky"), submit("other")
	store.panicsFor = unlucky.Name
	executor.drain(t.Context())
	require.NoError(t, c.Poll(t.Context()))
	executor.drain(t.Context())

	assert.Equal(t, "internal error: a bug", state(unlucky).Halted)
	assert.Contains(t, string(store.Listing(unlucky.UID).Status), "halted: internal error: a bug")
	assert.Equal(t, "uid", state(other).Nodes[0].Pod.UID)

	now = now.Add(5 * time.Minute)
	require.NoError(t, c.Poll(t.Context()))
	executor.drain(t.Context())
	assert.Empty(t, state(unlucky).Halted)
	assert.Equal(t, "uid", state(unlucky).Nodes[0].Pod.UID)
}

func (acceptingCluster) ConfigMap(context.Context, string, string) (*corev1.ConfigMap, error) {
	return nil, nil
}
