package lock

import (
	"fmt"

	"github.com/wakeline/wakeline/domain/spec"
)

const (
	// MaxClaimBytes bounds what one workflow's open requests weigh together.
	MaxClaimBytes = 64 << 20
	// bytesPerClaim stands for all of a claim but its names.
	bytesPerClaim = 128
	// These are what a folded lock, each of its entries and each name in those take in memory, beyond their texts.
	bytesPerLock, bytesPerEntry, bytesPerName = 1_024, 384, 16
)

// CheckCount reports a request for too many locks at once.
func CheckCount(locks int) error {
	if locks > spec.MaxLocks {
		return fmt.Errorf("it names %d locks, and the limit is %d", locks, spec.MaxLocks)
	}
	return nil
}

// Weight is about the bytes that a request takes in its locks' streams. Each of them has the names of all, and of
// those that are held around it.
func Weight(locks, within []string) int {
	return len(locks) * (bytesPerClaim + lengthOf(locks) + lengthOf(within))
}

func lengthOf(names []string) (bytes int) {
	for _, name := range names {
		bytes += len(name)
	}
	return bytes
}

// Size is about the bytes that the folded lock takes in memory.
func (s *State) Size() int {
	s.index()
	return bytesPerLock + s.entryBytes
}

func (e *Entry) size() int {
	if e == nil {
		return 0
	}
	return bytesPerEntry + bytesPerName*(len(e.Locks)+len(e.Within)) + lengthOf(e.Locks) + lengthOf(e.Within)
}
