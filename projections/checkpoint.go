package projections

import (
	"encoding/json"
	"math/bits"
)

// checkpointEvery is how many events a cold load of a cron with few runs, or of a lock with a short queue, reads at
// most, beyond one append.
const checkpointEvery = 256

// needsCheckpoint is for an append that takes a stream from one version to another. A checkpoint is as large as the
// state's entries are many, so a state with more has fewer.
func needsCheckpoint(since, version, entries int) bool {
	if since == 0 {
		return version >= checkpointEvery // A listing that is made anew has none to keep.
	}
	every := max(checkpointEvery, 1<<bits.Len(uint(entries)))
	return version/every > since/every
}

// checkpointFormat must change whenever cron.State or lock.State does. A checkpoint of another format is passed over.
const checkpointFormat = 1

type checkpoint[S any] struct {
	Format int `json:"format"`
	State  *S  `json:"state"`
}

func restore[S any](stored json.RawMessage, fresh *S) *S {
	var saved checkpoint[S]
	if json.Unmarshal(stored, &saved) != nil || saved.Format != checkpointFormat {
		return fresh
	}
	return saved.State
}
