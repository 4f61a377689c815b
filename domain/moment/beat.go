package moment

import (
	"hash/fnv"
	"time"
)

// SafetyBeat is how often a stream that only waits is reconciled. Whatever it waits for wakes it in the transaction
// that brings it about, so the beat is for a fault in those rules. It is this slow because a beat may cost three whole
// pages of WAL.
const SafetyBeat = 7 * 24 * time.Hour

// NextSafetyBeat follows from a stream's UID, so that the beats of many are spread evenly and a write leaves it as it is.
func NextSafetyBeat(uid string, now time.Time) time.Time {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(uid)) // A hash takes anything.
	offset := time.Duration(hash.Sum64()%uint64(SafetyBeat/time.Second)) * time.Second
	return now.Add(-offset).Truncate(SafetyBeat).Add(SafetyBeat + offset)
}
