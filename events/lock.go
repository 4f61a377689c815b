package events

import "time"

// A workflow's history says what it asked for and held. A lock's own stream has its queue and its holders,
// and changes in the same transaction.

// LockRequested asks for all of some locks at once, for a node or else for the workflow. The request is
// known by this event's version.
type LockRequested struct {
	fact
	Node  string   `json:"node,omitempty"`
	Locks []string `json:"locks"`
}

// LockAwaited says which lock a request could not have at once.
type LockAwaited struct {
	fact
	Node    string `json:"node,omitempty"`
	Request int    `json:"request"`
	Message string `json:"message"`
}

// LockAcquired ends a request's wait.
type LockAcquired struct {
	fact
	Node    string `json:"node,omitempty"`
	Request int    `json:"request"`
}

// LockReleased gives a request's locks up, or its place in their queues.
type LockReleased struct {
	fact
	Node    string `json:"node,omitempty"`
	Request int    `json:"request"`
}

// Ticket identifies a request: the workflow's UID, and the version of its LockRequested.
type Ticket struct {
	Workflow string `json:"workflow"`
	Request  int    `json:"request"`
}

// Claim is a request as its locks know it.
type Claim struct {
	Ticket
	// Holder is NAMESPACE/WORKFLOW, and /NODE-ID for a node.
	Holder string `json:"holder"`
	// Step is that node's short name.
	Step        string    `json:"step,omitempty" level:"2"`
	Priority    int       `json:"priority,omitempty"`
	SubmittedAt time.Time `json:"submittedAt"`
	// Locks are all that it asks for, and Within those that the templates around it hold.
	Locks  []string `json:"locks"`
	Within []string `json:"within,omitempty"`
}

// ClaimQueued puts a claim in a lock's queue.
type ClaimQueued struct {
	fact
	Claim
}

// ClaimGranted makes a claim a holder.
type ClaimGranted struct {
	fact
	Ticket
}

// ClaimEnded takes a claim off a lock. Reason is set if its workflow did not do so itself.
type ClaimEnded struct {
	fact
	Ticket
	Reason string `json:"reason,omitempty"`
}

// LimitRead says how many holders a lock may have, or why that is not known. It counts until the lock is idle.
type LimitRead struct {
	fact
	Limit   int    `json:"limit"`
	Problem string `json:"problem,omitempty"`
	// Passing says that the problem may end by itself, so that claims wait and are not refused.
	Passing bool `json:"passing,omitempty"`
}

// LimitSet stores a database semaphore's limit, or without one removes it.
type LimitSet struct {
	fact
	Limit *int `json:"limit,omitempty"`
}
