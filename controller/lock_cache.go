package controller

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wakeline/wakeline/domain/lock"
)

// lockCacheShare is the part of the memory budget that locks may take between their turns.
const lockCacheShare = 16

// lockCache keeps locks folded between their turns, up to some bytes. The last one stays whatever its size: folding a
// long queue for each commit would take as much memory, and far longer.
type lockCache struct {
	mu             sync.Mutex
	capacity, used int
	byName         *simplelru.LRU[string, *lock.State]
}

func newLockCache(capacity int) *lockCache {
	c := &lockCache{capacity: capacity}
	// It fails only for a size below 1.
	c.byName, _ = simplelru.NewLRU(math.MaxInt, func(_ string, removed *lock.State) { c.used -= removed.Size() })
	return c
}

// take gives nil for a lock that is not there. The caller has the state to itself.
func (c *lockCache) take(name string) *lock.State {
	c.mu.Lock()
	defer c.mu.Unlock()
	state, _ := c.byName.Peek(name)
	c.byName.Remove(name)
	return state
}

// keep is for a lock that has been taken, or was not there.
func (c *lockCache) keep(name string, state *lock.State) {
	size := state.Size()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.used+size > c.capacity && c.byName.Len() > 0 {
		c.byName.RemoveOldest()
	}
	c.used += size
	c.byName.Add(name, state)
}
