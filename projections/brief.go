package projections

import (
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// BriefStatusOf is a workflow's summary and outputs. Of its nodes it has the first Suspend nodes that wait, since
// Argo's clients resume those by writing to them.
func BriefStatusOf(s *history.Workflow, mostNodes int) WorkflowStatus {
	status := WorkflowStatus{
		Summary: summaryOf(s), Nodes: map[string]*Node{},
		Outputs: outputsOf(events.Outputs{Parameters: s.Outputs, Artifacts: s.OutputArtifacts}, nil, nil),
	}
	for _, n := range s.Nodes {
		if n.Type == events.NodeSuspend && n.Phase == events.Running && len(status.Nodes) < mostNodes {
			shown := nodeOf(s, n)
			shown.BoundaryID, shown.Outputs = "", nil
			status.Nodes[n.ID] = shown
		}
	}
	return status
}
