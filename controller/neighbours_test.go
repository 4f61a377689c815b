package controller_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// tenantCluster has pods that succeed as soon as they are made, unless an obstacle is in a call's way.
type tenantCluster struct {
	controller.Cluster

	mu sync.Mutex
	// obstacle may take its time. It is given the method, and the pod for a create.
	obstacle func(method string, wanted *corev1.Pod) error
	creates  int
}

func (c *tenantCluster) obstruct(obstacle func(string, *corev1.Pod) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.obstacle = obstacle
}

func (c *tenantCluster) ask(method string, wanted *corev1.Pod) error {
	c.mu.Lock()
	obstacle := c.obstacle
	if wanted != nil {
		c.creates++
	}
	c.mu.Unlock()
	if obstacle == nil {
		return nil
	}
	return obstacle(method, wanted)
}

func (c *tenantCluster) createsSoFar() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.creates
}

func (c *tenantCluster) CreatePod(_ context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	created := wanted.DeepCopy()
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	created.UID, created.Spec.NodeName, created.Status.Phase = "uid", "node", corev1.PodSucceeded
	created.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: spec.MainContainer, State: ended}}
	return created, c.ask("CreatePod", wanted)
}

func (c *tenantCluster) FindPods(context.Context, pod.Owner, []string) ([]*corev1.Pod, error) {
	return nil, c.ask("FindPods", nil)
}

func (c *tenantCluster) ConfigMap(_ context.Context, _, name string) (*corev1.ConfigMap, error) {
	found := &corev1.ConfigMap{Data: map[string]string{"key": "1"}}
	found.Name, found.Labels = name, map[string]string{"workflows.argoproj.io/configmap-type": "Parameter"}
	if name != "settings" {
		return nil, nil
	}
	return found, c.ask("ConfigMap", nil)
}

func (c *tenantCluster) Logs(context.Context, pod.Ref, corev1.PodLogOptions) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader("2030-01-01T00:00:00Z a line\n")), c.ask("Logs", nil)
}

func (c *tenantCluster) IdentifyPod(context.Context, string) (pod.Identity, error) {
	return pod.Identity{}, pod.ErrNotAPod
}

func (c *tenantCluster) Entrypoint(context.Context, pod.ImageQuery) (pod.Entrypoint, error) {
	return pod.Entrypoint{Cmd: []string{"work"}, User: new("")}, c.ask("Entrypoint", nil)
}

func (c *tenantCluster) ApplyBudget(context.Context, *policyv1.PodDisruptionBudget) error {
	return c.ask("ApplyBudget", nil)
}

func (c *tenantCluster) CreateObject(context.Context, metav1.Object) (string, error) {
	return "uid", c.ask("CreateObject", nil)
}

func (*tenantCluster) DeleteBudget(context.Context, pod.Ref) error       { return nil }
func (*tenantCluster) DeleteObject(context.Context, pod.ObjectRef) error { return nil }
func (*tenantCluster) Objects(context.Context) ([]pod.ObjectRef, error)  { return nil, nil }

func (*tenantCluster) Inventory(context.Context) ([]*corev1.Pod, []pod.Ref, error) {
	return nil, nil, nil
}

// tenants is a controller with real workers. It needs synctest's clock.
type tenants struct {
	*testing.T
	store      *storetest.Memory
	cluster    *tenantCluster
	policy     controller.Policy
	controller *controller.Controller
	stop       func()
}

func startTenants(t *testing.T, policy controller.Policy) *tenants {
	f := &tenants{T: t, store: storetest.NewMemory(time.Now), cluster: &tenantCluster{}, policy: policy}
	f.start()
	t.Cleanup(func() { f.stop() })
	return f
}

func (f *tenants) start() {
	workers := controller.NewWorkers()
	engine := controller.New(controller.Config{
		Store: f.store, Cluster: f.cluster, Executor: workers, Entropy: rand.Reader, Policy: f.policy,
	})
	ctx, cancel := context.WithCancel(f.Context())
	var loops sync.WaitGroup
	loops.Go(func() { workers.Run(ctx) })
	loops.Go(func() { engine.Run(ctx) })
	f.controller, f.stop = engine, func() {
		cancel()
		loops.Wait()
	}
}

func (f *tenants) submit(namespace, name, workflowSpec string) events.Stream {
	documents, err := spec.ReadDocuments([]byte(workflowSpec))
	require.NoError(f, err)
	manifest := &spec.Workflow{}
	manifest.Metadata.Namespace, manifest.Metadata.Name = namespace, name
	require.NoError(f, documents[0].Decode(&manifest.Spec).Err())
	listing, err := f.controller.Submissions.Submit(f.Context(), controller.Request{}, manifest)
	require.NoError(f, err)
	return listing.Stream
}

func (f *tenants) state(stream events.Stream) *workflow.State {
	state, err := controller.LoadWorkflow(f.Context(), f.store, stream)
	require.NoError(f, err)
	return state
}

// troubledBy counts the waits that are shown as trouble, and have a text in their reason.
func (f *tenants) troubledBy(stream events.Stream, text string) (count int) {
	for _, wait := range f.state(stream).Explain(time.Now(), time.Time{}) {
		if wait.Trouble && strings.Contains(wait.For, text) {
			count++
		}
	}
	return count
}

func (f *tenants) requireSucceeded(stream events.Stream) {
	state := f.state(stream)
	require.Equal(f, events.Succeeded, state.Phase, "%s: %s", stream.Name, state.Message)
	assert.Nil(f, state.Trouble())
}

// fanOut has that many steps of the image `wide`, and then in the same group one of the image `plain`.
func fanOut(width int) string {
	return fmt.Sprintf(`{entrypoint: main, templates: [
		{name: main, steps: [[{name: wide, template: wide, withSequence: {count: "%d"}}, {name: plain, template: plain}]]},
		{name: wide, container: {image: wide, command: [a]}}, {name: plain, container: {image: plain, command: [a]}}]}`, width)
}

func TestAWebhookThatHangsDelaysNoOtherNamespaceAndIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startTenants(t, controller.Policy{})
		f.cluster.obstruct(func(_ string, wanted *corev1.Pod) error {
			if wanted == nil || wanted.Namespace == "other" {
				return nil
			}
			time.Sleep(10 * time.Second)
			return errors.New("failed calling webhook")
		})
		var held []events.Stream
		for i := range 6 {
			held = append(held, f.submit(fmt.Sprint("slow-", i%2), fmt.Sprint("wide-", i), fanOut(70)))
		}
		time.Sleep(time.Second)
		other := f.submit("other", "chain", fanOut(100))
		synctest.Wait()
		f.requireSucceeded(other)

		time.Sleep(workflow.Beat)
		for _, stream := range held {
			assert.Equal(t, 71, f.troubledBy(stream, "failed calling webhook"), "also the steps that have not had their turn")
			assert.Equal(t, events.EffectCreatePod, f.state(stream).Trouble().Kind)
		}
		f.cluster.obstruct(nil)
		time.Sleep(25 * time.Second)
		for _, stream := range held {
			f.requireSucceeded(stream)
			assert.Empty(t, f.state(stream).DelayedKinds())
		}
	})
}

func TestStepsThatAQuotaRefusesHoldUpNoOtherAndAreRepeatedAtOnePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startTenants(t, controller.Policy{})
		var hiccup sync.Once
		f.cluster.obstruct(func(_ string, wanted *corev1.Pod) (err error) {
			if wanted != nil && pod.MainOf(&wanted.Spec).Image == "wide" {
				return fmt.Errorf("pods %q is forbidden: exceeded quota: gpus", wanted.Name)
			}
			if wanted != nil && strings.HasPrefix(wanted.Name, "late") {
				hiccup.Do(func() { err = errors.New("etcdserver: leader changed") })
			}
			return err
		})
		streams := []events.Stream{f.submit("team", "first", fanOut(300))}
		synctest.Wait()
		assert.Equal(t, events.Succeeded, f.state(streams[0]).Node("first[0].plain").Phase)
		assert.Equal(t, 300, f.troubledBy(streams[0], "exceeded quota"))

		time.Sleep(5 * time.Second)
		streams = append(streams, f.submit("team", "late", fanOut(100)))
		time.Sleep(2 * time.Second)
		assert.Equal(t, events.Succeeded, f.state(streams[1]).Node("late[0].plain").Phase, "a repeat for another cause")

		before, version := f.cluster.createsSoFar(), f.state(streams[0]).Version
		time.Sleep(30 * time.Second)
		assert.InDelta(t, 300, f.cluster.createsSoFar()-before, 16)
		assert.Equal(t, version, f.state(streams[0]).Version)

		f.stop()
		f.start()
		before = f.cluster.createsSoFar()
		time.Sleep(10 * time.Second)
		assert.InDelta(t, 64+100, f.cluster.createsSoFar()-before, 16, "a new process takes the pace up")

		f.cluster.obstruct(nil)
		time.Sleep(11 * time.Second)
		for _, stream := range streams {
			f.requireSucceeded(stream)
		}
	})
}

func TestNothingIsEndedOrGivenUpForARightThatIsMissing(t *testing.T) {
	const needsAll = `{entrypoint: main, podDisruptionBudget: {minAvailable: 1}, volumeClaimTemplates: [{metadata: {name: work}}],
		arguments: {parameters: [{name: p, valueFrom: {configMapKeyRef: {name: settings, key: key}}}]},
		templates: [{name: main, container: {image: a}}]}`
	for _, method := range strings.Fields("ConfigMap ApplyBudget CreateObject Entrypoint CreatePod Logs") {
		synctest.Test(t, func(t *testing.T) {
			f := startTenants(t, controller.Policy{LogBytes: 100})
			f.cluster.obstruct(func(called string, _ *corev1.Pod) error {
				if called == method {
					return controller.ErrNoRight
				}
				return nil
			})
			stream := f.submit("team", "w", needsAll)
			time.Sleep(3 * time.Minute)
			assert.Equal(t, 1, f.troubledBy(stream, controller.ErrNoRight.Error()), method)
			require.NotNil(t, f.state(stream).Trouble(), method)

			f.cluster.obstruct(nil)
			time.Sleep(time.Minute)
			f.requireSucceeded(stream)
			step := f.state(stream).Node("w")
			assert.True(t, step.Pod.LogSaved && step.Pod.LogProblem == "", method)
		})
	}
}

func TestTheOperatorsLimitOnNewPodsIsKeptSharedAndNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startTenants(t, controller.Policy{PodsPerSecond: 10, PodBurst: 20})
		wide := f.submit("busy", "wide", fanOut(399))
		time.Sleep(20 * time.Second)
		assert.InDelta(t, 220, f.cluster.createsSoFar(), 1)
		assert.InDelta(t, 180, f.troubledBy(wide, "the operator allows 10 new pods a second"), 1)

		other := f.submit("other", "small", fanOut(1))
		time.Sleep(2 * time.Second)
		f.requireSucceeded(other)
		time.Sleep(20 * time.Second)
		f.requireSucceeded(wide)
	})
}
