package controller_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func TestANamespaceWithTooMuchWaitingIsRefusedAndNoOther(t *testing.T) {
	store, workers := storetest.NewMemory(time.Now), controller.NewWorkers()
	c := controller.New(controller.Config{Store: store, Cluster: acceptingCluster{}, Executor: workers, Entropy: rand.Reader})
	submit := func(namespace, name string) error {
		manifest := &spec.Workflow{Spec: spec.WorkflowSpec{Entrypoint: "a", Templates: []spec.Template{{Name: "a", Container: &corev1.Container{Image: "a"}}}}}
		manifest.Metadata.Namespace, manifest.Metadata.Name = namespace, name
		_, err := c.Submissions.Submit(t.Context(), controller.Request{}, manifest)
		return err
	}
	for range 20_000 {
		workers.Go(controller.Place{Queue: controller.QueuePods, Namespace: "busy"}, nil)
	}
	assert.NoError(t, submit("busy", "last"))
	workers.Go(controller.Place{Queue: controller.QueueReconciles, Namespace: "busy"}, nil)
	assert.ErrorIs(t, submit("busy", "refused"), controller.ErrBusy)
	_, err := store.Find(t.Context(), events.KindWorkflow, "busy", "refused", false)
	assert.ErrorIs(t, err, controller.ErrNotFound)
	assert.NoError(t, submit("quiet", "taken"))
}
