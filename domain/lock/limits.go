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
	bytes := bytesPerClaim
	for _, names := range [][]string{locks, within} {
		for _, name := range names {
			bytes += len(name)
		}
	}
	return len(locks) * bytes
}
