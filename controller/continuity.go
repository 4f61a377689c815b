package controller

import (
	"context"
	"sync"
)

// continuity asks the store whether it has gone back, and begins a new era of the cache if it may have.
type continuity struct {
	store Store
	cache *streamCache

	mu sync.Mutex
	// untaken is what the poll has yet to hear.
	untaken Continuity
}

// check is for whoever cannot wait for the next poll.
func (c *continuity) check(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, err := c.store.Continuity(ctx)
	if err != nil || !found.Broken {
		return err
	}
	c.cache.beginEra()
	if !c.untaken.Rewound {
		c.untaken = found
	}
	return nil
}

// take says what has become of the store since the last take.
func (c *continuity) take(ctx context.Context) (Continuity, error) {
	if err := c.check(ctx); err != nil {
		return Continuity{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.untaken
	c.untaken = Continuity{}
	return found, nil
}
