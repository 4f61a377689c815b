// Package events is Wakeline's vocabulary: one type for each transition, the envelope that a
// transition is stored in, and its encoding.
//
// An event is a fact in the past tense. It carries what was decided, not just what was asked, so a
// history folds to the same state after the rules that wrote it have changed. A type's name and its
// JSON fields are the stored format: add to them, and never rename or reuse them.
package events

import (
	"encoding/json"
	"time"
)

// Event is one transition of a stream. Events are held by value.
type Event interface{ isEvent() }

// fact marks the types of this package as events.
type fact struct{}

func (fact) isEvent() {}

// Kind says what a stream is the history of.
type Kind string

// The kinds of stream, named as in manifests.
const (
	KindWorkflow        Kind = "Workflow"
	KindCron            Kind = "CronWorkflow"
	KindTemplate        Kind = "WorkflowTemplate"
	KindClusterTemplate Kind = "ClusterWorkflowTemplate"
	KindBinding         Kind = "WorkflowEventBinding"
	// No manifest has these.
	KindLock       Kind = "Lock"
	KindCacheEntry Kind = "CacheEntry"
	KindRefusal    Kind = "Refusal"
)

// Stream identifies a history. Names are reused, so the UID is the key.
type Stream struct {
	UID       string
	Kind      Kind
	Namespace string
	Name      string
}

// ActorController is the actor of everything that no user and no schedule asked for.
const ActorController = "controller"

// ActorBridge is the actor of all that is done through Kubernetes' objects, whose own audit log says by whom.
const ActorBridge = "bridge:kubernetes"

// Record is an event in its envelope. Versions count from 1 within a stream and have no gaps.
type Record struct {
	Version int
	Time    time.Time
	Actor   string
	Event   Event
	// Input is what was decided on, if this is the first event that followed from it. Only domain/workflow reads it, to
	// check a history against today's rules. It is of level 2.
	Input json.RawMessage
	// Hash is set by the store that a record is read from.
	Hash Hash
}

// Unreadable stands in for a stored event that this release cannot decode. It is never written.
type Unreadable struct {
	fact
	Type  string `json:"type"`
	Cause string `json:"cause"`
	// Newer says that it is not damaged, but has a type or a field that this release does not know.
	Newer bool `json:"-"`
}
