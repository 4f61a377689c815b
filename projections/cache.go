package projections

import (
	"time"

	"github.com/wakeline/wakeline/events"
)

// OfCacheEntry gives the listing of a cache's key, or of the cache as a whole, from its last record. Its
// manifest is a events.CacheEntry, which for a cache has only the time of its clearing.
func OfCacheEntry(stream events.Stream, createdAt time.Time, last events.Record) Listing {
	saved, _ := last.Event.(events.CacheEntrySaved)
	return Listing{
		Stream: stream, Version: last.Version, Live: true, CreatedAt: createdAt,
		Manifest: encode(events.CacheEntry{CacheEntrySaved: saved, SavedAt: last.Time}),
	}
}
