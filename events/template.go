package events

import "encoding/json"

// TemplateCreated opens the stream of a WorkflowTemplate, a ClusterWorkflowTemplate or a WorkflowEventBinding.
type TemplateCreated struct {
	fact
	Manifest json.RawMessage `json:"manifest"`
}

// TemplateUpdated is a new version of the manifest.
type TemplateUpdated struct {
	fact
	Manifest json.RawMessage `json:"manifest"`
}

// TemplateDeleted takes a template off the live listing. Workflows that pinned it run on.
type TemplateDeleted struct{ fact }
