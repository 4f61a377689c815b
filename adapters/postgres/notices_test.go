package postgres_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// chainer is a replica that takes every shard, reconciles when it is told to, and performs no effect.
type chainer struct {
	*controller.Controller
	t     *testing.T
	store *postgres.Store
	jobs  []func(context.Context)
}

var byAnn = controller.Request{Actor: "ann"}

func newChainer(t *testing.T, url string) *chainer {
	c := &chainer{t: t, store: open(t, url)}
	c.Controller = controller.New(controller.Config{Store: c.store, Executor: c, Entropy: rand.Reader})
	return c
}

func (c *chainer) Go(place controller.Place, job func(context.Context)) {
	if place.Queue == controller.QueueReconciles {
		c.jobs = append(c.jobs, job)
	}
}

func (c *chainer) Waiting(controller.Queue, string) int { return 0 }

// hear goes on until the binding has no notice.
func (c *chainer) hear(binding events.Stream) {
	for {
		notices, err := c.store.Notices(c.t.Context(), binding.UID, 1)
		if !assert.NoError(c.t, err) || len(notices) == 0 || !assert.NoError(c.t, c.Poll(c.t.Context())) {
			return
		}
		jobs := c.jobs
		c.jobs = nil
		for _, job := range jobs {
			job(c.t.Context())
		}
	}
}

func waitingSpec() spec.WorkflowSpec {
	return spec.WorkflowSpec{Entrypoint: "a", Templates: []spec.Template{{Name: "a", Suspend: &spec.Suspend{}}}}
}

func (c *chainer) storeTemplate() {
	template := &spec.WorkflowTemplate{Spec: waitingSpec()}
	template.Metadata.Namespace, template.Metadata.Name = "team", "next"
	_, err := c.Templates.Create(c.t.Context(), byAnn, events.KindTemplate, template)
	require.NoError(c.t, err)
}

func (c *chainer) storeBinding() (*spec.WorkflowEventBinding, events.Stream) {
	binding := &spec.WorkflowEventBinding{Spec: spec.BindingSpec{
		Event:  spec.EventSelector{Selector: `payload.name != "unwanted"`},
		Submit: &spec.BindingSubmit{WorkflowTemplateRef: spec.WorkflowTemplateRef{Name: "next"}},
	}}
	binding.Metadata.Namespace, binding.Metadata.Name = "team", "next"
	binding.Metadata.Annotations = map[string]string{spec.AnnotationEvent: spec.EventRunEnded}
	listing, err := c.Bindings.Create(c.t.Context(), byAnn, binding)
	require.NoError(c.t, err)
	return binding, listing.Stream
}

// endRun submits a workflow and deletes it, which ends it.
func (c *chainer) endRun(name string) (uid string) {
	manifest := &spec.Workflow{Spec: waitingSpec()}
	manifest.Metadata.Namespace, manifest.Metadata.Name = "team", name
	listing, err := c.Submissions.Submit(c.t.Context(), byAnn, manifest)
	require.NoError(c.t, err)
	_, err = c.Workflows.Command(c.t.Context(), listing.Stream, workflow.Delete{Actor: "ann"})
	require.NoError(c.t, err)
	return listing.Stream.UID
}

// followed gives, for each live workflow, the UID of the run that it was started after.
func (c *chainer) followed() (uids []string) {
	live, err := c.store.List(c.t.Context(), projections.Query{Kind: events.KindWorkflow, Namespace: "team"})
	require.NoError(c.t, err)
	for _, listing := range live {
		uids = append(uids, listing.Labels[projections.LabelAfter])
	}
	return uids
}

func (c *chainer) listing(stream events.Stream) projections.Listing {
	listing, err := c.store.Get(c.t.Context(), stream.UID, false)
	require.NoError(c.t, err)
	return listing
}

func TestReplicasThatRaceStartOneRunForEachEnd(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	first := newChainer(t, url)
	first.storeTemplate()
	first.endRun("before-the-binding")
	_, binding := first.storeBinding()
	first.endRun("unwanted")
	var ended []string
	for i := range 20 {
		ended = append(ended, first.endRun(fmt.Sprint("run-", i)))
	}
	_, err := first.store.Purge(t.Context(), ended[0], "admin", "")
	require.ErrorContains(t, err, "its end")

	var racing sync.WaitGroup
	for _, replica := range []*chainer{first, newChainer(t, url), newChainer(t, url)} {
		racing.Go(func() { replica.hear(binding) })
	}
	racing.Wait()
	assert.ElementsMatch(t, ended, first.followed())
	assert.Equal(t, 1, first.listing(binding).Version, "losing a race is no failure")
	_, err = first.store.Purge(t.Context(), ended[0], "admin", "")
	require.NoError(t, err)
	requireSound(t, first.store)
}

func TestABindingIsInTroubleUntilItStartsARunAgain(t *testing.T) {
	c := newChainer(t, postgrestest.NewDatabase(t))
	manifest, binding := c.storeBinding()
	c.endRun("lost")
	c.hear(binding)
	trouble := projections.TroubleOf(c.listing(binding))
	require.NotNil(t, trouble)
	assert.Regexp(t, `^it started nothing after lost: .*"next" not found`, trouble.Reason)

	c.storeTemplate()
	followed := c.endRun("followed")
	c.hear(binding)
	assert.Nil(t, projections.TroubleOf(c.listing(binding)))
	requireSound(t, c.store)

	manifest.Metadata.ResourceVersion = "1"
	_, err := c.Bindings.Update(t.Context(), byAnn, manifest)
	require.NoError(t, err, "its failures are no edits")
	_, err = c.Bindings.Update(t.Context(), byAnn, manifest)
	require.ErrorIs(t, err, controller.ErrModified)

	c.endRun("too-late")
	require.NoError(t, c.Templates.Delete(t.Context(), "ann", events.KindBinding, "team", "next"))
	c.hear(binding)
	assert.Equal(t, []string{followed}, c.followed(), "a deleted binding starts nothing")
}
