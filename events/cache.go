package events

import "time"

// CacheKey names an entry of a namespace's caches.
type CacheKey struct {
	Cache string `json:"cache"`
	Key   string `json:"key"`
}

// CacheRequested holds a memoized node back until CacheRead.
type CacheRequested struct {
	fact
	Node string `json:"node"`
	CacheKey
	// Since is the oldest entry that maxAge allows.
	Since time.Time `json:"since,omitzero"`
}

// CacheRead answers CacheRequested. On a hit the node's end follows, with the entry's outputs.
type CacheRead struct {
	fact
	Node string `json:"node"`
	Hit  bool   `json:"hit"`
	// Reason says why it is a miss, or whose outputs a hit has.
	Reason string `json:"reason"`
}

// OutputsMemoized is committed together with the entry's CacheEntrySaved.
type OutputsMemoized struct {
	fact
	Node string `json:"node"`
	CacheKey
}

// CacheEntrySaved is the latest outputs for one key, which has a stream of its own.
type CacheEntrySaved struct {
	fact
	Workflow Run     `json:"workflow"`
	Outputs  Outputs `json:"outputs,omitzero"`
	ExitCode *int    `json:"exitCode,omitempty"`
}

// CacheEntry is the latest that was saved under a key.
type CacheEntry struct {
	CacheEntrySaved
	SavedAt time.Time `json:"savedAt"`
}

// CacheCleared voids the entries that were saved before it. It is in the stream of the cache as a whole.
type CacheCleared struct{ fact }
