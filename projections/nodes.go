package projections

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Node is an entry of Argo's status.nodes.
type Node struct {
	ID            string            `json:"id"`
	Name          string            `json:"name"`
	DisplayName   string            `json:"displayName"`
	Type          events.NodeType   `json:"type"`
	Phase         events.Phase      `json:"phase"`
	Message       string            `json:"message,omitempty"`
	TemplateName  string            `json:"templateName,omitempty"`
	TemplateRef   *spec.TemplateRef `json:"templateRef,omitempty"`
	TemplateScope string            `json:"templateScope,omitempty"`
	BoundaryID    string            `json:"boundaryID,omitempty"`
	StartedAt     metav1.Time       `json:"startedAt,omitzero"`
	FinishedAt    metav1.Time       `json:"finishedAt,omitzero"`
	Progress      string            `json:"progress,omitempty"`
	Inputs        *Outputs          `json:"inputs,omitempty"`
	Outputs       *Outputs          `json:"outputs,omitempty"`
	// Children are what ran next, not what the node contains.
	Children          []string  `json:"children,omitempty"`
	OutboundNodes     []string  `json:"outboundNodes,omitempty"`
	HostNodeName      string    `json:"hostNodeName,omitempty"`
	NodeFlag          *NodeFlag `json:"nodeFlag,omitempty"`
	FailedPodRestarts int       `json:"failedPodRestarts,omitempty"`
}

// NodeFlag marks an attempt or a hook.
type NodeFlag struct {
	Retried bool `json:"retried,omitempty"`
	Hooked  bool `json:"hooked,omitempty"`
}

func nodesOf(s *workflow.State) map[string]*Node {
	shown := make(map[string]*Node, len(s.Nodes))
	exits := exitNodes{}
	for _, n := range s.Nodes {
		shown[n.ID] = nodeOf(n, s.Stream.Name)
		for _, before := range exits.predecessors(n) {
			shown[before.ID].Children = append(shown[before.ID].Children, n.ID)
		}
	}
	counted := map[*workflow.Node]progress{}
	for _, n := range slices.Backward(s.Nodes) {
		own := counted[n]
		if n.Pod != nil {
			if own.total = 1; n.Phase == events.Succeeded {
				own.done = 1
			}
		}
		shown[n.ID].Progress = own.String()
		counted[n.Parent] = progress{counted[n.Parent].done + own.done, counted[n.Parent].total + own.total}
		if n.Finished() && (n.Type == events.NodeSteps || n.Type == events.NodeDAG) {
			for _, exit := range exits.of(n) {
				shown[n.ID].OutboundNodes = append(shown[n.ID].OutboundNodes, exit.ID)
			}
		}
	}
	return shown
}

func nodeOf(n *workflow.Node, workflowName string) *Node {
	node := &Node{
		ID: n.ID, Name: n.Name, DisplayName: n.ShortName(), Type: n.Type, Phase: n.Phase, Message: n.Message,
		TemplateRef: n.TemplateRef(), TemplateScope: "local/" + workflowName, HostNodeName: n.Host,
		StartedAt: metav1.NewTime(n.StartedAt), FinishedAt: metav1.NewTime(n.FinishedAt),
		Inputs: outputsOf(events.Outputs{Parameters: n.Inputs}, nil), Outputs: outputsOf(n.Outputs, n.ExitCode),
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
	if n.IsAttempt() || n.Owner != nil {
		node.NodeFlag = &NodeFlag{Retried: n.IsAttempt(), Hooked: n.Owner != nil}
	}
	if n.Pod != nil {
		node.FailedPodRestarts = n.Pod.Replacements
	}
	return node
}

// exitNodes remembers the last nodes to run inside a node: those that Argo draws its successors from.
type exitNodes map[*workflow.Node][]*workflow.Node

func (e exitNodes) of(n *workflow.Node) []*workflow.Node {
	if exits, known := e[n]; known {
		return exits
	}
	inside := n.Children
	switch {
	case n.Type == events.NodeDAG:
		inside = n.Targets()
	case len(inside) > 0 && (n.Type == events.NodeSteps || n.Type == events.NodeRetry):
		inside = inside[len(inside)-1:]
	}
	if e[n] = e.ofAll(inside); len(inside) == 0 {
		e[n] = []*workflow.Node{n}
	}
	return e[n]
}

func (e exitNodes) ofAll(nodes []*workflow.Node) (exits []*workflow.Node) {
	for _, n := range nodes {
		exits = append(exits, e.of(n)...)
	}
	return exits
}

func (e exitNodes) predecessors(n *workflow.Node) []*workflow.Node {
	switch needs := n.Needs(); {
	// The workflow's exit handler is a second root.
	case n.Owner != nil && (n.Hook != spec.ExitHook || n.Owner.Parent != nil):
		return []*workflow.Node{n.Owner}
	case n.Parent == nil:
		return nil
	case len(needs) > 0:
		return e.ofAll(needs)
	case n.Type == events.NodeStepGroup && n.Position > 0:
		return e.of(n.Parent.Children[n.Position-1])
	}
	return []*workflow.Node{n.Parent}
}
