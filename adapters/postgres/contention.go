package postgres

import (
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// How long a statement waits for a row that another transaction has locked.
const (
	// sharedLockWait is all that one locked row costs the streams that share a commit with it.
	sharedLockWait = 100 * time.Millisecond
	// ownLockWait is for a transaction of its own, and knownLockWait for one whose streams were locked the last time.
	ownLockWait, knownLockWait = 250 * time.Millisecond, 5 * time.Millisecond
	// lockPatience is for a caller who waits. It outlasts the transaction of a replica that has frozen.
	lockPatience = 5 * time.Second
)

// contention remembers the streams whose last append met a locked row. They keep out of the shared commits until one
// succeeds.
type contention struct{ uids *lru.Cache[string, bool] }

func newContention() contention {
	const remembered = 100_000
	uids, _ := lru.New[string, bool](remembered) // It fails only for a size below 1.
	return contention{uids}
}

func (c contention) hasAll(rows []changeRow) bool {
	return !slices.ContainsFunc(rows, func(row changeRow) bool { return !c.uids.Contains(row.Stream.UID) })
}

func (c contention) note(rows []changeRow, wasLocked bool) {
	for _, row := range rows {
		if wasLocked {
			c.uids.Add(row.Stream.UID, true)
		} else {
			c.uids.Remove(row.Stream.UID)
		}
	}
}
