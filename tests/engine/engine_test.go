//go:build scale

package engine

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

var sustainFor = flag.Duration("sustain", 10*time.Minute, "how long the load goes on")

func TestMain(m *testing.M) { os.Exit(postgrestest.Main(m)) }

// nowhere is a cluster whose pods succeed as soon as they exist, or if it hangs, only when they are asked for.
type nowhere struct {
	controller.Cluster
	listener controller.PodListener
	hangs    bool
}

func succeeded(created corev1.Pod) *corev1.Pod {
	exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	created.Status = corev1.PodStatus{Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{{Name: spec.MainContainer, State: exit}}}
	return &created
}

func (c *nowhere) CreatePod(_ context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	wanted.UID = types.UID(wanted.Name)
	if !c.hangs {
		// Not at once, so that its creation and its end are recorded apart, as a real pod's are.
		time.AfterFunc(10*time.Millisecond, func() { c.listener.PodChanged(wanted, succeeded(*wanted)) })
	}
	return wanted, nil
}

func (c *nowhere) FindPods(_ context.Context, _ pod.Owner, names []string) (found []*corev1.Pod, _ error) {
	for _, name := range names {
		var each corev1.Pod
		each.Name, each.UID = name, types.UID(name)
		if !c.hangs {
			each = *succeeded(each)
		}
		found = append(found, &each)
	}
	return found, nil
}

func (*nowhere) ConfigMap(context.Context, string, string) (*corev1.ConfigMap, error) {
	return nil, nil
}
func (*nowhere) Inventory(context.Context) ([]*corev1.Pod, []pod.Ref, error) { return nil, nil, nil }
func (*nowhere) Objects(context.Context) ([]pod.ObjectRef, error)            { return nil, nil }

type engine struct {
	*controller.Controller
	t                 *testing.T
	events, pods      atomic.Int64
	finished, decided chan struct{}
	stop              func()
}

func start(t *testing.T, url string, hangs bool) *engine {
	store, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	e := &engine{t: t, finished: make(chan struct{}, 100_000), decided: make(chan struct{}, 1)}
	cluster, workers := &nowhere{hangs: hangs}, controller.NewWorkers()
	e.Controller = controller.New(controller.Config{
		Store: store, Cluster: cluster, Executor: workers, Entropy: rand.Reader, Log: zerolog.Nop(), Peers: store.Peers(), Replica: "only",
		Committed: e.count,
	})
	cluster.listener = e.Pods
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { workers.Run(ctx) })
	running.Go(func() { e.Run(ctx) })
	e.stop = sync.OnceFunc(func() { cancel(); running.Wait(); store.Close() })
	t.Cleanup(e.stop)
	return e
}

func (e *engine) count(change controller.Change) {
	e.events.Add(int64(len(change.Records)))
	for _, record := range change.Records {
		switch record.Event.(type) {
		case events.PodCreated:
			e.pods.Add(1)
		case events.WorkflowSucceeded:
			e.finished <- struct{}{}
		}
	}
	select {
	case e.decided <- struct{}{}:
	default:
	}
}

func manifestOf(t *testing.T, main string) *spec.Workflow {
	documents, err := spec.ReadDocuments([]byte("{metadata: {namespace: n, generateName: w-}, spec: {entrypoint: main, templates: [{name: main, " +
		main + "}, {name: step, container: {image: a, command: [a]}}]}}"))
	require.NoError(t, err)
	manifest := &spec.Workflow{}
	require.NoError(t, documents[0].Decode(manifest).Err())
	return manifest
}

// submit sends count workflows from 32 clients, each when the gate lets it.
func (e *engine) submit(manifest *spec.Workflow, count int64, gate func() bool) {
	var clients sync.WaitGroup
	var sent atomic.Int64
	for range 32 {
		clients.Go(func() {
			for sent.Add(1) <= count && gate() {
				if _, err := e.Submissions.Submit(e.t.Context(), controller.Request{Actor: "user"}, manifest); err != nil {
					e.t.Error(err)
				}
			}
		})
	}
	clients.Wait()
}

func always() bool { return true }

const diamond = `dag: {tasks: [{name: a, template: step}, {name: b, template: step, depends: a}, {name: c, template: step, depends: a},
  {name: d, template: step, depends: b && c}]}`

// It goes first, since a process's peak is all that Linux keeps.
func TestAWorkflowOf100000Nodes(t *testing.T) {
	e, began := start(t, postgrestest.NewDatabase(t), false), time.Now()
	e.submit(manifestOf(t, "steps: [[{name: s, template: step, withSequence: {count: 100000}}]]"), 1, always)
	<-e.finished
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	require.EqualValues(t, 100_000, e.pods.Load())
	fmt.Printf("100,000 pods in one workflow: %s, at most %s kB\n", time.Since(began).Round(time.Millisecond), regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])
}

func TestARestartWith10000InFlight(t *testing.T) {
	const count = 10_000
	url := postgrestest.NewDatabase(t)
	before := start(t, url, true)
	before.submit(manifestOf(t, diamond), count, always)
	for before.pods.Load() < count {
		<-before.decided
	}
	before.stop()

	began := time.Now()
	after := start(t, url, false)
	<-after.decided
	first := time.Since(began)
	for range count {
		<-after.finished
	}
	fmt.Printf("a restart with 10,000 workflows in flight: the first decision after %s, all finished after %s\n",
		first.Round(time.Millisecond), time.Since(began).Round(time.Millisecond))
}

func TestSustainedLoad(t *testing.T) {
	const inFlight, slices = 512, 10
	e, manifest := start(t, postgrestest.NewDatabase(t), false), manifestOf(t, diamond)
	for range inFlight {
		e.finished <- struct{}{}
	}
	ctx, cancel := context.WithCancel(t.Context())
	var load sync.WaitGroup
	load.Go(func() {
		e.submit(manifest, 1<<40, func() bool {
			<-e.finished
			return ctx.Err() == nil
		})
	})
	slice := *sustainFor / slices
	for i := range slices {
		<-time.After(slice)
		appended := e.events.Swap(0)
		require.Positive(t, appended)
		fmt.Printf("%6s: %.0f events a second\n", time.Duration(i+1)*slice, float64(appended)/slice.Seconds())
	}
	cancel()
	load.Wait()
}
