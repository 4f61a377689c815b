package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Workflow is a workflow as Argo's API shows it.
type Workflow = Object[WorkflowStatus]

// Summary is the part of a workflow's status that its listing holds.
type Summary struct {
	Phase      events.Phase `json:"phase,omitempty"`
	Message    string       `json:"message,omitempty"`
	StartedAt  metav1.Time  `json:"startedAt,omitzero"`
	FinishedAt metav1.Time  `json:"finishedAt,omitzero"`
	Progress   string       `json:"progress,omitempty"`
	Conditions []Condition  `json:"conditions,omitempty"`
}

// WorkflowStatus is Argo's status of a workflow.
type WorkflowStatus struct {
	Summary
	Nodes                      map[string]*Node   `json:"nodes,omitempty"`
	Outputs                    *Outputs           `json:"outputs,omitempty"`
	StoredWorkflowTemplateSpec *spec.WorkflowSpec `json:"storedWorkflowTemplateSpec,omitempty"`
}

// FoldedFields are the fields of a status that only the whole history gives.
var FoldedFields = []string{"nodes", "outputs", "storedWorkflowTemplateSpec"}

// Outputs are a node's outputs or inputs, or a workflow's global outputs.
type Outputs struct {
	Parameters []events.Parameter `json:"parameters,omitempty"`
	Result     *string            `json:"result,omitempty"`
	ExitCode   string             `json:"exitCode,omitempty"`
}

func outputsOf(outputs events.Outputs, exitCode *int) *Outputs {
	if len(outputs.Parameters) == 0 && outputs.Result == nil && exitCode == nil {
		return nil
	}
	shown := &Outputs{Parameters: outputs.Parameters, Result: outputs.Result}
	if exitCode != nil {
		shown.ExitCode = strconv.Itoa(*exitCode)
	}
	return shown
}

func summaryOf(s *workflow.State) Summary {
	summary := Summary{
		Phase: s.Phase, Message: s.Message, Progress: progress{s.PodsSucceeded, s.PodsTotal}.String(),
		StartedAt: metav1.NewTime(s.StartedAt), FinishedAt: metav1.NewTime(s.FinishedAt),
		Conditions: haltedCondition(s.Halted),
	}
	if s.Finished() {
		summary.StartedAt = metav1.NewTime(cmp.Or(s.StartedAt, s.CreatedAt))
		summary.Conditions = append(summary.Conditions, Condition{Type: "Completed", Status: "True"})
	} else if s.Halted != "" {
		summary.Message = "halted: " + s.Halted
	}
	return summary
}

// WholeWorkflow shows a workflow with its nodes.
func WholeWorkflow(s *workflow.State) Object[json.RawMessage] {
	status := WorkflowStatus{Summary: summaryOf(s), Nodes: nodesOf(s), Outputs: outputsOf(events.Outputs{Parameters: s.Outputs}, nil)}
	if s.Manifest != nil && s.Manifest.Spec.WorkflowTemplateRef != nil {
		status.StoredWorkflowTemplateSpec = s.Program.Spec
	}
	listing := OfWorkflow(s, 0)
	listing.Status = encode(status)
	return ObjectOf(listing)
}

// progress counts the pods that have succeeded, of all that were started.
type progress struct{ done, total int }

func (p progress) String() string {
	if p.total == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", p.done, p.total)
}
