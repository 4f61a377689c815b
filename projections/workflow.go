package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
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

	ResourcesDuration map[string]int64 `json:"resourcesDuration,omitempty"`
	Timing
}

// WorkflowStatus is Argo's status of a workflow.
type WorkflowStatus struct {
	Summary
	Nodes                      map[string]*Node           `json:"nodes,omitempty"`
	Outputs                    *Outputs                   `json:"outputs,omitempty"`
	StoredWorkflowTemplateSpec json.RawMessage            `json:"storedWorkflowTemplateSpec,omitempty"`
	StoredTemplates            map[string]json.RawMessage `json:"storedTemplates,omitempty"`
	ArtifactRepositoryRef      *RepositoryStatus          `json:"artifactRepositoryRef,omitempty"`
	ArtifactGCStatus           *ArtifactGCStatus          `json:"artifactGCStatus,omitempty"`
	PersistentVolumeClaims     []corev1.Volume            `json:"persistentVolumeClaims,omitempty"`
	Synchronization            Synchronization            `json:"synchronization,omitzero"`
	// EarlierRuns is Wakeline's own.
	EarlierRuns []EarlierRun `json:"earlierRuns,omitempty"`
}

// FoldedFields are the fields of a status that only the whole history gives.
var FoldedFields = []string{
	"nodes", "outputs", "storedWorkflowTemplateSpec", "artifactRepositoryRef", "persistentVolumeClaims",
	"storedTemplates", "artifactGCStatus", "synchronization", "earlierRuns",
}

// EarlierRun is how a workflow stood before a retry, with the nodes that were then made anew.
type EarlierRun struct {
	Phase      events.Phase `json:"phase"`
	Message    string       `json:"message,omitempty"`
	StartedAt  metav1.Time  `json:"startedAt,omitzero"`
	FinishedAt metav1.Time  `json:"finishedAt"`
	RetriedAt  metav1.Time  `json:"retriedAt"`
	Nodes      []*Node      `json:"nodes,omitempty"`
}

func summaryOf(s *history.Workflow) Summary {
	summary := Summary{
		Phase: s.Phase, Message: s.Message, Progress: progressText(s.Progress), ResourcesDuration: s.Usage,
		StartedAt: metav1.NewTime(s.StartedAt), FinishedAt: metav1.NewTime(s.FinishedAt), Timing: TimingOf(s),
		Conditions: slices.Concat(haltedCondition(s.Halted), importedCondition(s),
			conditionIf("MetricsError", s.MetricsProblem), conditionIf("ArtifactGCError", s.CollectionProblem)),
	}
	if s.Finished() {
		summary.StartedAt = metav1.NewTime(cmp.Or(s.StartedAt, s.CreatedAt))
		summary.Conditions = append(summary.Conditions, Condition{Type: "Completed", Status: "True"})
	} else if s.Halted != "" {
		summary.Message = "halted: " + s.Halted
	}
	return summary
}

// StatusOf is a workflow's status with its nodes.
func StatusOf(s *history.Workflow) WorkflowStatus {
	status := statusLessNodes(s)
	status.Nodes = NodesOf(s)
	return status
}

func statusLessNodes(s *history.Workflow) WorkflowStatus {
	status := WorkflowStatus{
		Summary: summaryOf(s), Synchronization: synchronizationOf(s),
		Outputs:               outputsOf(events.Outputs{Parameters: s.Outputs, Artifacts: s.OutputArtifacts}, nil, nil),
		ArtifactRepositoryRef: repositoryOf(s.Repository), PersistentVolumeClaims: pod.ClaimVolumes(s.LiveVolumes()),
		StoredWorkflowTemplateSpec: s.Definition.MergedSpec, StoredTemplates: storedTemplatesOf(s),
		ArtifactGCStatus: artifactGCOf(s),
	}
	for _, run := range s.EarlierRuns {
		shown := EarlierRun{
			Phase: run.Phase, Message: run.Message,
			StartedAt: metav1.NewTime(run.StartedAt), FinishedAt: metav1.NewTime(run.FinishedAt),
			RetriedAt: metav1.NewTime(run.RetriedAt),
		}
		for _, n := range run.Nodes {
			shown.Nodes = append(shown.Nodes, nodeOf(s, n))
		}
		status.EarlierRuns = append(status.EarlierRuns, shown)
	}
	return status
}

// WholeWorkflow shows a workflow with its nodes.
func WholeWorkflow(s Standing) Object[json.RawMessage] { return wholeOf(s.History(), s.Trouble()) }

// WorkflowLessNodes is WholeWorkflow without status.nodes, for one that was not imported.
func WorkflowLessNodes(s Standing) Object[json.RawMessage] {
	listing := listingOf(s.History(), s.Trouble(), 0)
	listing.Status = encode(statusLessNodes(s.History()))
	return ObjectOf(listing)
}

// WholeHistory is WholeWorkflow without the label that says what is in trouble, which only the rules can tell.
func WholeHistory(w *history.Workflow) Object[json.RawMessage] { return wholeOf(w, nil) }

func wholeOf(w *history.Workflow, trouble *explain.Trouble) Object[json.RawMessage] {
	listing := listingOf(w, trouble, 0)
	if w.Imported != nil {
		listing.Status = importedStatus(w)
	} else {
		listing.Status = encode(StatusOf(w))
	}
	return ObjectOf(listing)
}

func addProgress(a, b events.Progress) events.Progress {
	return events.Progress{Done: a.Done + b.Done, Total: a.Total + b.Total}
}

func progressText(p events.Progress) string {
	if p.Total == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", p.Done, p.Total)
}
