package events

import "encoding/json"

// NodeRevised gives a node that a retry has reopened what NodeStarted would under today's parameters.
type NodeRevised struct {
	fact        `level:"2"`
	Node        string      `json:"node"`
	DisplayName string      `json:"displayName,omitempty"`
	Inputs      []Parameter `json:"inputs,omitempty"`
	Artifacts   []Artifact  `json:"artifacts,omitempty"`
	PerAttempt  []string    `json:"perAttempt,omitempty"`
	Targets     []string    `json:"targets,omitempty"`
}

// LoopRevised gives a loop that a retry runs again its items under today's parameters. Without items, the loop is
// as if it had never been expanded.
type LoopRevised struct {
	fact `level:"2"`
	// Node is the Steps or DAG node that the step belongs to.
	Node  string            `json:"node"`
	Step  string            `json:"step"`
	Items []json.RawMessage `json:"items,omitempty"`
	Tags  []string          `json:"tags,omitempty"`
	// Moved has the new place in Items of each node that had another. The node keeps its name.
	Moved map[string]int `json:"moved,omitempty"`
	// Removed leave the tree, as by WorkflowRetried.
	Removed []string `json:"removed,omitempty"`
}

// NodesWithdrawn takes reopened nodes out of the tree after all, since under today's parameters they are other work.
type NodesWithdrawn struct {
	fact    `level:"2"`
	Removed []string `json:"removed"`
	Reason  string   `json:"reason"`
}
