package events

import (
	"iter"
	"strconv"
)

// ShardCount is how many parts the streams are shared out in, and so the most replicas that can have work.
const ShardCount = 64

// ShardOf goes by a UID's last byte, which is random in every kind of UID.
func ShardOf(uid string) int {
	last, _ := strconv.ParseUint(uid[max(0, len(uid)-2):], 16, 8) // What is not a UID is in shard 0.
	return int(last % ShardCount)
}

// Shards is a set of shards.
type Shards uint64

// AllShards has every one.
const AllShards = ^Shards(0)

// Has reports whether the stream of that UID is in the set.
func (s Shards) Has(uid string) bool { return s&(1<<ShardOf(uid)) != 0 }

// All gives the members in order.
func (s Shards) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for shard := range ShardCount {
			if s&(1<<shard) != 0 && !yield(shard) {
				return
			}
		}
	}
}
