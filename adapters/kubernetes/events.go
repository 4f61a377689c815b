package kubernetes

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	eventsPerSecond, eventsInABurst = 10, 100
	queuedEvents                    = 2_000
	longestEventMessage             = 1024
)

// Announcer tells Kubernetes when workflows start and end. It sends one event at a time, and drops what it
// cannot keep up with: the history is the record, and pods come first.
type Announcer struct {
	core    coreclient.EventsGetter
	queue   chan *corev1.Event
	dropped atomic.Int64
}

// NewAnnouncer makes no call yet.
func NewAnnouncer(config *rest.Config) (*Announcer, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.ContentType = "wakeline", runtime.ContentTypeProtobuf
	config.QPS, config.Burst, config.Timeout = eventsPerSecond, eventsInABurst, 10*time.Second
	core, err := coreclient.NewForConfig(config)
	return &Announcer{core: core, queue: make(chan *corev1.Event, queuedEvents)}, err
}

// Committed never blocks.
func (a *Announcer) Committed(change controller.Change) {
	for _, record := range change.Records {
		if event := eventOf(change.Stream, record); event != nil {
			select {
			case a.queue <- event:
			default:
				a.dropped.Add(1)
			}
		}
	}
}

// Run sends until ctx ends, and logs its troubles once a minute at most.
func (a *Announcer) Run(ctx context.Context, log zerolog.Logger) {
	for complainedAt := (time.Time{}); ; {
		select {
		case <-ctx.Done():
			return
		case event := <-a.queue:
			_, err := a.core.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
			if err != nil {
				a.dropped.Add(1)
			}
			if a.dropped.Load() > 0 && ctx.Err() == nil && time.Since(complainedAt) > time.Minute {
				complainedAt = time.Now()
				log.Warn().Err(err).Int64("count", a.dropped.Swap(0)).Msg("Kubernetes events were dropped; --kubernetes-events=false sends none")
			}
		}
	}
}

// eventOf has Argo's reasons and messages. It gives nil for a record that is not announced.
func eventOf(stream events.Stream, record events.Record) *corev1.Event {
	kind, reason, message := corev1.EventTypeWarning, "WorkflowFailed", ""
	switch e := record.Event.(type) {
	case events.WorkflowStarted:
		kind, reason, message = corev1.EventTypeNormal, "WorkflowRunning", "Workflow Running"
	case events.WorkflowSucceeded:
		kind, reason, message = corev1.EventTypeNormal, "WorkflowSucceeded", "Workflow completed"
	case events.DeadlineExceeded:
		reason, message = "WorkflowTimedOut", "Workflow timed out"
	case events.WorkflowFailed:
		message = e.Message
	case events.WorkflowErrored:
		message = e.Message
	case events.WorkflowAbandoned:
		message = "Workflow was halted, and then ended"
	default:
		return nil
	}
	at := metav1.NewTime(record.Time)
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: stream.Namespace, Name: fmt.Sprintf("%s.%s.%d", stream.Name, stream.UID, record.Version)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: spec.APIVersion, Kind: string(stream.Kind), Namespace: stream.Namespace, Name: stream.Name, UID: types.UID(stream.UID),
		},
		Type: kind, Reason: reason, Message: strings.ToValidUTF8(message[:min(len(message), longestEventMessage)], ""),
		Source: corev1.EventSource{Component: "wakeline"}, ReportingController: "wakeline",
		FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}
}
