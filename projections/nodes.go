package projections

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// Node is an entry of Argo's status.nodes.
type Node struct {
	ID            string              `json:"id"`
	Name          string              `json:"name"`
	DisplayName   string              `json:"displayName"`
	Type          events.NodeType     `json:"type"`
	Phase         events.Phase        `json:"phase"`
	Message       string              `json:"message,omitempty"`
	TemplateName  string              `json:"templateName,omitempty"`
	TemplateRef   *events.TemplateRef `json:"templateRef,omitempty"`
	TemplateScope string              `json:"templateScope,omitempty"`
	BoundaryID    string              `json:"boundaryID,omitempty"`
	StartedAt     metav1.Time         `json:"startedAt,omitzero"`
	FinishedAt    metav1.Time         `json:"finishedAt,omitzero"`
	Progress      string              `json:"progress,omitempty"`
	Inputs        *Outputs            `json:"inputs,omitempty"`
	Outputs       *Outputs            `json:"outputs,omitempty"`
	// Children are what ran next, not what the node contains.
	Children          []string  `json:"children,omitempty"`
	OutboundNodes     []string  `json:"outboundNodes,omitempty"`
	HostNodeName      string    `json:"hostNodeName,omitempty"`
	NodeFlag          *NodeFlag `json:"nodeFlag,omitempty"`
	FailedPodRestarts int       `json:"failedPodRestarts,omitempty"`

	Daemoned              bool             `json:"daemoned,omitempty"`
	PodIP                 string           `json:"podIP,omitempty"`
	EstimatedDuration     int64            `json:"estimatedDuration,omitempty"`
	ResourcesDuration     map[string]int64 `json:"resourcesDuration,omitempty"`
	MemoizationStatus     *Memoization     `json:"memoizationStatus,omitempty"`
	SynchronizationStatus *LockWait        `json:"synchronizationStatus,omitempty"`
	// PodName is Wakeline's own, and is set if the pod is not called what Argo's would be.
	PodName string `json:"podName,omitempty"`
	// ImageIDs are Wakeline's own too: what each container ran, with its digest.
	ImageIDs map[string]string `json:"imageIDs,omitempty"`
}

// Memoization is what a node asked of its cache.
type Memoization struct {
	Hit       bool   `json:"hit"`
	Key       string `json:"key"`
	CacheName string `json:"cacheName"`
}

// LockWait names a lock that a node waits for.
type LockWait struct {
	Waiting string `json:"waiting"`
}

// NodeFlag marks an attempt or a hook.
type NodeFlag struct {
	Retried bool `json:"retried,omitempty"`
	Hooked  bool `json:"hooked,omitempty"`
}

// CountEdges says how many children and outbound nodes NodesOf would list, without listing them.
func CountEdges(s *history.Workflow) (edges int) {
	exits := exitNodes{}
	for _, n := range s.Nodes {
		edges += len(exits.predecessors(n))
		if hasOutboundNodes(n) {
			edges += len(exits.of(n))
		}
	}
	return edges
}

func hasOutboundNodes(n *history.Node) bool {
	return n.Finished() && (n.Type == events.NodeSteps || n.Type == events.NodeDAG)
}

// NodesOf gives Argo's status.nodes.
func NodesOf(s *history.Workflow) map[string]*Node {
	if s.Imported != nil {
		return importedNodes(s)
	}
	shown := make(map[string]*Node, len(s.Nodes))
	exits := exitNodes{}
	for _, n := range s.Nodes {
		shown[n.ID] = nodeOf(s, n)
	}
	for _, n := range s.Nodes {
		for _, before := range exits.predecessors(n) {
			shown[before.ID].Children = append(shown[before.ID].Children, n.ID)
		}
		if hasOutboundNodes(n) {
			for _, exit := range exits.of(n) {
				shown[n.ID].OutboundNodes = append(shown[n.ID].OutboundNodes, exit.ID)
			}
		}
	}
	inside := map[*history.Node]events.Progress{}
	for _, n := range slices.Backward(s.Nodes) {
		own := addProgress(inside[n], n.Progress)
		shown[n.ID].Progress, inside[n.Parent] = progressText(own), addProgress(inside[n.Parent], own)
		if n.Parent != nil {
			outer := shown[n.Parent.ID]
			outer.ResourcesDuration = history.AddUsage(outer.ResourcesDuration, shown[n.ID].ResourcesDuration)
		}
	}
	for _, request := range s.Locks.InOrder() {
		if request.Node != nil && !request.Held {
			shown[request.Node.ID].SynchronizationStatus = &LockWait{request.Names[0]}
		}
	}
	return shown
}

func nodeOf(s *history.Workflow, n *history.Node) *Node {
	node := &Node{
		ID: n.ID, Name: n.Name, DisplayName: n.ShortName(), Type: n.Type, Phase: n.Phase, Message: n.Message,
		TemplateRef: n.TemplateRef(), TemplateScope: "local/" + s.Stream.Name, HostNodeName: n.Host,
		StartedAt: metav1.NewTime(n.StartedAt), FinishedAt: metav1.NewTime(n.FinishedAt),
		Inputs:   outputsOf(events.Outputs{Parameters: n.Inputs, Artifacts: n.InputArtifacts}, nil, nil),
		Outputs:  outputsOf(n.Outputs, n.ExitCode, n.DeletedArtifacts),
		Daemoned: n.Address != "" && !n.Finished(), PodIP: n.Address, ResourcesDuration: history.AddUsage(nil, n.Usage),
		EstimatedDuration: s.Timing.EstimatedSeconds(n),
	}
	if n.Memo != nil {
		node.MemoizationStatus = &Memoization{Hit: n.Memo.Hit, Key: n.Memo.Key, CacheName: n.Memo.Cache}
	}
	if node.TemplateRef == nil {
		node.TemplateName = n.Template
	}
	if n.Boundary != nil {
		node.BoundaryID = n.Boundary.ID
		switch origin := n.Boundary.Origin; origin.Kind {
		case events.KindTemplate:
			node.TemplateScope = "namespaced/" + origin.Name
		case events.KindClusterTemplate:
			node.TemplateScope = "cluster/" + origin.Name
		}
	}
	if n.Type == events.NodeContainer {
		node.BoundaryID = n.Parent.ID
	}
	if n.IsAttempt() || n.Owner != nil {
		node.NodeFlag = &NodeFlag{Retried: n.IsAttempt(), Hooked: n.Owner != nil}
	}
	if n.Pod != nil {
		node.FailedPodRestarts, node.ImageIDs = n.Pod.Replacements, n.ImageIDs()
		if n.Pod.Name != s.ArgoPodName(n) {
			node.PodName = n.Pod.Name
		}
	}
	return node
}

// exitNodes remembers the last nodes to run inside a node: those that Argo draws its successors from.
type exitNodes map[*history.Node][]*history.Node

func (e exitNodes) of(n *history.Node) []*history.Node {
	if len(n.Children) == 0 {
		return []*history.Node{n}
	}
	if exits, known := e[n]; known {
		return exits
	}
	inside := n.Children
	switch {
	case n.Type == events.NodeDAG || n.Pod != nil:
		inside = n.Targets()
	case len(inside) > 0 && (n.Type == events.NodeSteps || n.Type == events.NodeRetry):
		inside = inside[len(inside)-1:]
	}
	e[n] = e.ofAll(inside)
	if len(inside) == 0 {
		e[n] = []*history.Node{n}
	}
	return e[n]
}

func (e exitNodes) ofAll(nodes []*history.Node) (exits []*history.Node) {
	for _, n := range nodes {
		exits = append(exits, e.of(n)...)
	}
	return exits
}

func (e exitNodes) predecessors(n *history.Node) []*history.Node {
	switch needs := n.Needs(); {
	// The workflow's exit handler is a second root.
	case n.Owner != nil && (n.Hook != events.ExitHook || n.Owner.Parent != nil):
		return []*history.Node{n.Owner}
	case n.Parent == nil:
		return nil
	case len(needs) > 0:
		return e.ofAll(needs)
	case n.Type == events.NodeStepGroup && n.Position > 0:
		return e.of(n.Parent.Children[n.Position-1])
	}
	return []*history.Node{n.Parent}
}
