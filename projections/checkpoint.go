package projections

import "encoding/json"

// checkpointEvery is how many events a cold load of a cron, or of a lock with a short queue, reads at most, beyond
// one append.
const checkpointEvery = 256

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
