package events

import (
	"encoding/json"
	"time"
)

// WorkflowImported opens the stream of a run that Argo ran to its end, and is all that is known of that run.
// The record's time is the import's.
type WorkflowImported struct {
	fact
	Phase      Phase     `json:"phase"`
	Message    string    `json:"message,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt"`
	// ExpiresAt is when ttlStrategy removes it. Removed says that it was only in Argo's archive, or that its name was taken.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	Removed   bool      `json:"removed,omitempty"`
	// Unsupported names what Wakeline could not read of the spec.
	Unsupported string           `json:"unsupported,omitempty"`
	Progress    Progress         `json:"progress,omitzero"`
	Usage       map[string]int64 `json:"usage,omitempty"`
	// Bucket holds the artifacts that have only a key.
	Bucket *S3Bucket `json:"bucket,omitempty"`

	// These are as Argo wrote them. MergedSpec is its storedWorkflowTemplateSpec.
	Manifest   json.RawMessage `json:"manifest"`
	MergedSpec json.RawMessage `json:"mergedSpec,omitempty"`
	Nodes      json.RawMessage `json:"nodes,omitempty"`
	Outputs    json.RawMessage `json:"outputs,omitempty"`
}
