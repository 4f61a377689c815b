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
	// Repository holds the artifacts that have only a key. Bucket is what level 1 has in its place.
	Repository Location  `json:"repository,omitzero" level:"2"`
	Bucket     *S3Bucket `json:"bucket,omitempty"`

	// These are as Argo wrote them. MergedSpec is its storedWorkflowTemplateSpec.
	Manifest   json.RawMessage `json:"manifest"`
	MergedSpec json.RawMessage `json:"mergedSpec,omitempty"`
	Nodes      json.RawMessage `json:"nodes,omitempty"`
	Outputs    json.RawMessage `json:"outputs,omitempty"`
}

// Store is the run's repository, at either level. It is zero if Argo had none that Wakeline can reach.
func (e WorkflowImported) Store() Location {
	if e.Bucket != nil {
		return Location{S3: &S3{S3Bucket: *e.Bucket}}
	}
	return e.Repository
}
