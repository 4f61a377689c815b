package projections

import (
	"encoding/json"
	"time"

	"github.com/wakeline/wakeline/domain/history"
)

// LabelImported is on a run that Argo ran, and on no other.
const LabelImported = "wakeline.io/imported"

func importedCondition(s *history.Workflow) []Condition {
	if s.Imported == nil {
		return nil
	}
	message := "run by Argo Workflows, and imported at " + s.ImportedAt.UTC().Format(time.RFC3339)
	if s.Imported.Unsupported != "" {
		message += "; it cannot be resubmitted: " + s.Imported.Unsupported
	}
	return conditionIf("Imported", message)
}

// importedNodes are Argo's own, with its edges.
func importedNodes(s *history.Workflow) (nodes map[string]*Node) {
	_ = json.Unmarshal(s.Imported.Nodes, &nodes) // It may have none.
	return nodes
}

// importedStatus also shows the fields that Wakeline has no type for, such as the location of an artifact in another
// store.
func importedStatus(s *history.Workflow) json.RawMessage {
	return encode(struct {
		Summary
		Nodes      json.RawMessage `json:"nodes,omitempty"`
		Outputs    json.RawMessage `json:"outputs,omitempty"`
		StoredSpec json.RawMessage `json:"storedWorkflowTemplateSpec,omitempty"`
	}{summaryOf(s), s.Imported.Nodes, s.Imported.Outputs, s.Imported.MergedSpec})
}
