package projections

import (
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// BriefStatusOf is a workflow's status with no nodes but the Suspend nodes that wait, since Argo's clients resume those
// by writing to them.
func BriefStatusOf(s *history.Workflow) WorkflowStatus {
	status := WorkflowStatus{
		Summary: summaryOf(s), Nodes: map[string]*Node{},
		Outputs:               outputsOf(events.Outputs{Parameters: s.Outputs, Artifacts: s.OutputArtifacts}, nil, nil),
		ArtifactRepositoryRef: repositoryOf(s.Repository), StoredWorkflowTemplateSpec: s.Definition.MergedSpec,
		ArtifactGCStatus: artifactGCOf(s),
	}
	for _, n := range s.Nodes {
		if n.Type == events.NodeSuspend && n.Phase == events.Running {
			status.Nodes[n.ID] = nodeOf(s, n)
		}
	}
	return status
}

// IsWaiting reports a Suspend node that a user can end.
func (n *Node) IsWaiting() bool { return n.Type == events.NodeSuspend && n.Phase == events.Running }
