package projections

import (
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/events"
)

// rememberedNodes bounds the unfinished nodes whose details are kept for their later events.
const rememberedNodes = 50_000

// NodeEvents gives Argo's Kubernetes events about nodes, for the records of any workflows as they are committed. An event
// of a node whose start it has not seen has the node's name, and no other detail. It is safe for concurrent use.
type NodeEvents struct {
	// asPod has an event be about the node's pod, if it has one.
	asPod bool
	nodes *lru.Cache[nodeKey, seenNode]
}

type nodeKey struct{ workflow, name string }

type seenNode struct {
	id        string
	kind      events.NodeType
	startedAt time.Time
	pod       events.PodCreated
	// isQuiet says that it has not been told to be running yet.
	isQuiet bool
}

// NewNodeEvents takes Argo's sendAsPod.
func NewNodeEvents(asPod bool) *NodeEvents {
	nodes, _ := lru.New[nodeKey, seenNode](rememberedNodes) // It fails only for a size below 1.
	return &NodeEvents{asPod: asPod, nodes: nodes}
}

// Tell gives the events for a record, in order. As in Argo, a node is told to be running before it is told to have ended.
func (n *NodeEvents) Tell(stream events.Stream, record events.Record) []*corev1.Event {
	switch e := record.Event.(type) {
	case events.NodeStarted:
		n.nodes.Add(nodeKey{stream.UID, e.Node}, seenNode{id: e.ID, kind: e.Type, startedAt: record.Time, isQuiet: true})
		if !e.Held {
			return n.opened(stream, record, e.Node)
		}
	case events.NodeAdmitted:
		return n.opened(stream, record, e.Node)
	case events.PodCreated:
		if seen, known := n.nodes.Get(nodeKey{stream.UID, e.Node}); known {
			seen.pod = e
			n.nodes.Add(nodeKey{stream.UID, e.Node}, seen)
		}
	case events.PodRunning:
		return n.running(stream, record, e.Node)
	case events.ContainerRunning:
		return n.running(stream, record, e.Node)
	case events.NodeRejected:
		n.nodes.Add(nodeKey{stream.UID, e.Node}, seenNode{id: e.ID, kind: events.NodeTypeSkipped, startedAt: record.Time, isQuiet: true})
		return n.ended(stream, record, events.Error, events.NodeEnd{Node: e.Node, Message: e.Message})
	case events.NodeSucceeded:
		return n.ended(stream, record, events.Succeeded, e.NodeEnd)
	case events.NodeFailed:
		return n.ended(stream, record, events.Failed, e.NodeEnd)
	case events.NodeErrored:
		return n.ended(stream, record, events.Error, e.NodeEnd)
	}
	return nil
}

// opened has a node run at once, unless that takes a container.
func (n *NodeEvents) opened(stream events.Stream, record events.Record, name string) []*corev1.Event {
	seen, known := n.nodes.Get(nodeKey{stream.UID, name})
	if !known || seen.kind == events.NodePod || seen.kind == events.NodeHTTP || seen.kind == events.NodePlugin ||
		seen.kind == events.NodeContainer {
		return nil
	}
	return n.running(stream, record, name)
}

func (n *NodeEvents) running(stream events.Stream, record events.Record, name string) []*corev1.Event {
	seen, known := n.nodes.Get(nodeKey{stream.UID, name})
	if known {
		seen.isQuiet = false
		n.nodes.Add(nodeKey{stream.UID, name}, seen)
	}
	return []*corev1.Event{n.event(stream, record, seen, events.Running, events.NodeEnd{Node: name})}
}

func (n *NodeEvents) ended(
	stream events.Stream, record events.Record, phase events.Phase, end events.NodeEnd,
) (told []*corev1.Event) {
	seen, _ := n.nodes.Get(nodeKey{stream.UID, end.Node})
	n.nodes.Remove(nodeKey{stream.UID, end.Node})
	if seen.isQuiet {
		told = append(told, n.event(stream, record, seen, events.Running, events.NodeEnd{Node: end.Node}))
	}
	return append(told, n.event(stream, record, seen, phase, end))
}

func (n *NodeEvents) event(
	stream events.Stream, record events.Record, seen seenNode, phase events.Phase, end events.NodeEnd,
) *corev1.Event {
	const prefix = "workflows.argoproj.io/"
	kind := corev1.EventTypeNormal
	if phase.Unsuccessful() {
		kind = corev1.EventTypeWarning
	}
	message := strings.TrimSuffix(string(phase)+" node "+end.Node+": "+end.Message, ": ")
	event := eventAbout(stream, record, kind, "WorkflowNode"+string(phase), message)
	event.Name += "." + strings.ToLower(string(phase))
	name := strings.ToValidUTF8(end.Node[:min(len(end.Node), longestEventMessage)], "")
	event.Annotations = map[string]string{prefix + "node-name": name}
	if seen.id != "" {
		event.Annotations[prefix+"node-id"], event.Annotations[prefix+"node-type"] = seen.id, string(seen.kind)
		event.Annotations[prefix+"node-start-time"] = strconv.FormatInt(seen.startedAt.UnixNano(), 10)
	}
	if n.asPod && seen.pod.UID != "" {
		event.InvolvedObject = corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: stream.Namespace, Name: seen.pod.Pod, UID: types.UID(seen.pod.UID),
		}
		event.Annotations[prefix+"workflow-name"], event.Annotations[prefix+"workflow-uid"] = stream.Name, stream.UID
	}
	return event
}
