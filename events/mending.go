package events

import "encoding/json"

// NodesRetried has failed steps of a running workflow start anew. Its other steps go on.
type NodesRetried struct {
	fact `level:"2"`
	// These are as in WorkflowRetried. Reopened has only nodes that had finished.
	Removed  []string `json:"removed"`
	Reopened []string `json:"reopened,omitempty"`
	Outdated []string `json:"outdated,omitempty"`
	// Around are the unfinished nodes that contain them, outermost first.
	Around []string `json:"around,omitempty"`
}

// NodeMarkedDone follows the retry that has removed a failed step. When a node of its name next starts, it runs nothing
// and succeeds with these outputs.
type NodeMarkedDone struct {
	fact    `level:"2"`
	Node    string  `json:"node"`
	Reason  string  `json:"reason"`
	Outputs Outputs `json:"outputs,omitzero"`
}

// Redefinition is what a retry runs from then on, in place of the templates that the workflow had pinned.
type Redefinition struct {
	MergedSpec json.RawMessage  `json:"mergedSpec,omitempty"`
	Templates  []PinnedTemplate `json:"templates,omitempty"`
	// Redeclared names the parameters that are declared otherwise now, and so are worked out anew.
	Redeclared []string `json:"redeclared,omitempty"`
}

// ApprovalRules say who may end a Suspend node's wait, and how.
type ApprovalRules struct {
	// Groups, unless empty, are those of which an approver must be in one.
	Groups       []string `json:"groups,omitempty"`
	NotSubmitter bool     `json:"notSubmitter,omitempty"`
	NeedsReason  bool     `json:"needsReason,omitempty"`
}
