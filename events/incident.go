package events

import "time"

// KindIncident is the kind of a stream that holds one event about the database itself. It has no namespace.
const KindIncident Kind = "Incident"

// HistoryRewound says that a replica has seen commits which the database no longer has.
type HistoryRewound struct {
	fact    `level:"2"`
	Replica string `json:"replica,omitempty"`
	// KeptUntil is the time of the last event that survived.
	KeptUntil time.Time `json:"keptUntil,omitzero"`
	// UnknownWorkflows, as NAMESPACE/NAME, have pods on the replica's shards and no history. There may be more.
	UnknownWorkflows []string `json:"unknownWorkflows,omitempty"`
}

// ClockWentBack says that a stream has been decided on at a time that is now in the future.
type ClockWentBack struct {
	fact `level:"2"`
	// From is the time that the stream had reached.
	From time.Time `json:"from"`
}
