package events

// KindPurge is the kind of a stream that holds one WorkflowPurged, under the namespace and name of that workflow.
const KindPurge Kind = "Purge"

// ActorRetention is the actor of a purge that the configured age brought about.
const ActorRetention = "retention"

// WorkflowPurged is all that stays of a workflow whose history has been removed.
type WorkflowPurged struct {
	fact
	UID   string `json:"uid"`
	Phase Phase  `json:"phase"`
	// Version and Hash, in hexadecimal, are those of its last event.
	Version int    `json:"version"`
	Hash    string `json:"hash"`
	Reason  string `json:"reason,omitempty"`
}
