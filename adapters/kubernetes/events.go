package kubernetes

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	eventsPerSecond, eventsInABurst = 10, 100
	queuedEvents                    = 2_000
	// An event waits for a lull in the coming and going of pods, but no longer than longestYield.
	lull, longestYield = 100 * time.Millisecond, 10 * time.Second
)

// EventEmitter tells Kubernetes when workflows start and end. It sends one event at a time, and drops what it
// cannot keep up with: the history is the record, and pods come first.
type EventEmitter struct {
	// Nodes, if set before the first commit, adds events about nodes. OnlyNodes leaves out those about workflows.
	Nodes     *projections.NodeEvents
	OnlyNodes bool

	core    coreclient.EventsGetter
	queue   chan *corev1.Event
	dropped atomic.Int64
	// lastPod is when one was created or a step succeeded, in Unix milliseconds.
	lastPod atomic.Int64
}

// NewEventEmitter makes no call yet.
func NewEventEmitter(config *rest.Config) (*EventEmitter, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.ContentType = "wakeline", runtime.ContentTypeProtobuf
	config.QPS, config.Burst, config.Timeout = eventsPerSecond, eventsInABurst, 10*time.Second
	core, err := coreclient.NewForConfig(config)
	return &EventEmitter{core: core, queue: make(chan *corev1.Event, queuedEvents)}, err
}

// Committed never blocks.
func (e *EventEmitter) Committed(change controller.Change) {
	for _, record := range change.Records {
		switch record.Event.(type) {
		case events.PodCreated, events.NodeSucceeded:
			e.lastPod.Store(time.Now().UnixMilli())
		}
		if event := projections.KubernetesEvent(change.Stream, record); event != nil && !e.OnlyNodes {
			e.offer(event, queuedEvents)
		}
		if e.Nodes == nil {
			continue
		}
		for _, event := range e.Nodes.Tell(change.Stream, record) {
			e.offer(event, queuedEvents/2) // A large loop must not crowd the workflows' own out.
		}
	}
}

// offer drops the event if that many are waiting.
func (e *EventEmitter) offer(event *corev1.Event, most int) {
	if len(e.queue) < most {
		select {
		case e.queue <- event:
			return
		default:
		}
	}
	e.dropped.Add(1)
}

// Run sends until ctx ends, and logs its troubles once a minute at most.
func (e *EventEmitter) Run(ctx context.Context, log zerolog.Logger) {
	for complainedAt := (time.Time{}); ; {
		select {
		case <-ctx.Done():
			return
		case event := <-e.queue:
			e.yield(ctx, event.FirstTimestamp.Add(longestYield))
			_, err := e.core.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
			if err != nil {
				e.dropped.Add(1)
			}
			if e.dropped.Load() > 0 && ctx.Err() == nil && time.Since(complainedAt) > time.Minute {
				complainedAt = time.Now()
				log.Warn().Err(err).Int64("count", e.dropped.Swap(0)).
					Msg("Kubernetes events were dropped; --kubernetes-events=false sends none")
			}
		}
	}
}

func (e *EventEmitter) yield(ctx context.Context, until time.Time) {
	for time.Since(time.UnixMilli(e.lastPod.Load())) < lull && time.Now().Before(until) && ctx.Err() == nil {
		time.Sleep(lull)
	}
}
