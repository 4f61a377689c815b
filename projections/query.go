package projections

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/events"
)

// Scope says whether a query is for live streams, for those that a delete or a TTL has removed, or for both.
type Scope int

// The scopes.
const (
	ScopeLive Scope = iota
	ScopeRemoved
	ScopeAll
)

// Query selects listings, newest first.
type Query struct {
	Kind  events.Kind
	Scope Scope
	// Each of these selects everything while it is empty.
	Namespace, UID                 string
	Name, NamePrefix, NameContains string
	NameIsNot                      string
	Labels                         labels.Requirements
	CreatedAfter, CreatedBefore    time.Time
	FinishedBefore                 time.Time
	Phases                         []events.Phase

	// After is where the page before ended. Limit is 0 for all.
	After        Cursor
	Limit        int
	WithManifest bool
	// LongestManifest, unless 0, leaves out a manifest of more bytes.
	LongestManifest int
}

// Cursor is a place in a list. Unlike an offset it costs the same at any depth, and a new workflow does not shift it.
type Cursor struct {
	CreatedAt time.Time `json:"createdAt"`
	UID       string    `json:"uid"`
}
