package projections

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const longestEventMessage = 1024

// KubernetesEvent is a record as a Kubernetes event, with Argo's reasons and messages. It is nil for a record
// that neither starts nor ends a workflow, nor makes it late, nor refuses an object.
func KubernetesEvent(stream events.Stream, record events.Record) *corev1.Event {
	switch e := record.Event.(type) {
	case events.WorkflowStarted:
		return eventAbout(stream, record, corev1.EventTypeNormal, "WorkflowRunning", "Workflow Running")
	case events.WorkflowSucceeded:
		return eventAbout(stream, record, corev1.EventTypeNormal, "WorkflowSucceeded", "Workflow completed")
	case events.DeadlineExceeded:
		return eventAbout(stream, record, corev1.EventTypeWarning, "WorkflowTimedOut", "Workflow timed out")
	case events.WorkflowLate:
		return eventAbout(stream, record, corev1.EventTypeWarning, "WorkflowLate", "Missed "+e.Due.Rule+": "+e.Reason)
	case events.WorkflowFailed:
		return eventAbout(stream, record, corev1.EventTypeWarning, "WorkflowFailed", e.Message)
	case events.WorkflowErrored:
		return eventAbout(stream, record, corev1.EventTypeWarning, "WorkflowFailed", e.Message)
	case events.ObjectRefused:
		return refusalEvent(stream, record, e)
	case events.WorkflowAbandoned:
		return eventAbout(
			stream, record, corev1.EventTypeWarning, "WorkflowFailed", "Workflow was halted, and then ended",
		)
	}
	return nil
}

// refusalEvent is about the object itself. It is nil for the copy in the history of what that would have changed.
func refusalEvent(stream events.Stream, record events.Record, refused events.ObjectRefused) *corev1.Event {
	if stream.Kind != events.KindRefusal {
		return nil
	}
	reason, message := TroubleRefused, "Not taken in: "
	if refused.InForce != "" {
		reason, message = TroubleEditRefused, "The last valid version stays in force: "
	}
	object := events.Stream{UID: refused.Object, Kind: refused.Kind, Namespace: stream.Namespace, Name: refused.Name}
	event := eventAbout(object, record, corev1.EventTypeWarning, reason, message+refused.Reason)
	// An object's own name may leave no room for more. Events about a cluster's objects are in the default namespace.
	event.Name = fmt.Sprintf("refusal.%s.%d", stream.UID, record.Version)
	event.Namespace = cmp.Or(stream.Namespace, metav1.NamespaceDefault)
	return event
}

func eventAbout(stream events.Stream, record events.Record, kind, reason, message string) *corev1.Event {
	at := metav1.NewTime(record.Time)
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: stream.Namespace, Name: fmt.Sprintf("%s.%s.%d", stream.Name, stream.UID, record.Version),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: spec.APIVersionOf(stream.Kind), Kind: string(stream.Kind), Namespace: stream.Namespace, Name: stream.Name,
			UID: types.UID(stream.UID),
		},
		Type: kind, Reason: reason, Message: strings.ToValidUTF8(message[:min(len(message), longestEventMessage)], ""),
		Source: corev1.EventSource{Component: "wakeline"}, ReportingController: "wakeline",
		FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}
}

// Narrator gives events about a workflow's nodes and pods too. It must be given the records in order, from the first.
type Narrator struct {
	Stream events.Stream
	// pods has the pod of each node that has not ended.
	pods map[string]events.PodCreated
}

// Tell gives nil for a record that has no Kubernetes event.
func (n *Narrator) Tell(record events.Record) *corev1.Event {
	switch e := record.Event.(type) {
	case events.NodeStarted:
		return eventAbout(n.Stream, record, corev1.EventTypeNormal, "WorkflowNodeRunning", "Running node "+e.Node)
	case events.NodeSucceeded:
		return n.ofEnd(record, corev1.EventTypeNormal, events.Succeeded, e.NodeEnd)
	case events.NodeFailed:
		return n.ofEnd(record, corev1.EventTypeWarning, events.Failed, e.NodeEnd)
	case events.NodeErrored:
		return n.ofEnd(record, corev1.EventTypeWarning, events.Error, e.NodeEnd)
	case events.PodCreated:
		if n.pods == nil {
			n.pods = map[string]events.PodCreated{}
		}
		n.pods[e.Node] = e
		return n.ofPod(record, corev1.EventTypeNormal, e.Node, "Created for node "+e.Node)
	case events.PodWaiting:
		return n.ofPod(record, corev1.EventTypeNormal, e.Node, e.Reason)
	case events.PodRunning:
		return n.ofPod(record, corev1.EventTypeNormal, e.Node, "Running on "+e.Host)
	case events.PodTerminating:
		return n.ofPod(record, corev1.EventTypeWarning, e.Node, e.Reason)
	case events.PodLost:
		return n.ofPod(record, corev1.EventTypeWarning, e.Node, e.Reason)
	}
	return KubernetesEvent(n.Stream, record)
}

func (n *Narrator) ofEnd(record events.Record, kind string, phase events.Phase, end events.NodeEnd) *corev1.Event {
	delete(n.pods, end.Node)
	message := strings.TrimSuffix(fmt.Sprintf("%s node %s: %s", phase, end.Node, end.Message), ": ")
	return eventAbout(n.Stream, record, kind, "WorkflowNode"+string(phase), message)
}

// ofPod is about the workflow while the node has no pod yet.
func (n *Narrator) ofPod(record events.Record, kind, node, message string) *corev1.Event {
	event := eventAbout(n.Stream, record, kind, events.Name(record.Event), message)
	if created, has := n.pods[node]; has {
		event.InvolvedObject = corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: n.Stream.Namespace, Name: created.Pod, UID: types.UID(created.UID),
		}
	}
	return event
}
