package app

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wakeline/wakeline/events"
)

// How often an open request reads the store without being told to, since a hint may be lost.
const (
	pollOne  = time.Second
	pollMany = 5 * time.Second
)

// Changes tells open requests which streams have been appended to. It is a hint, and carries no
// data, so a slow reader holds nobody back. Its zero value is ready.
type Changes struct {
	mu          sync.Mutex
	subscribers map[*subscription]bool
}

type subscription struct {
	hub     *Changes
	matches func(events.Stream) bool
	signal  chan struct{}
	// changed and changedAt are guarded by the hub's mutex. The set is bounded: past that, the reader's next poll
	// catches up.
	changed   map[string]bool
	changedAt time.Time
}

const maxPendingChanges = 10_000

// Publish never blocks.
func (c *Changes) Publish(stream events.Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for subscriber := range c.subscribers {
		if len(subscriber.changed) < maxPendingChanges && subscriber.matches(stream) {
			subscriber.changed[stream.UID], subscriber.changedAt = true, now
			select {
			case subscriber.signal <- struct{}{}:
			default:
			}
		}
	}
}

func (c *Changes) subscribe(matches func(events.Stream) bool) *subscription {
	subscriber := &subscription{hub: c, matches: matches, signal: make(chan struct{}, 1), changed: map[string]bool{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subscribers == nil {
		c.subscribers = map[*subscription]bool{}
	}
	c.subscribers[subscriber] = true
	return subscriber
}

func (c *Changes) subscribeTo(uid string) *subscription {
	return c.subscribe(func(stream events.Stream) bool { return stream.UID == uid })
}

func (s *subscription) close() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	delete(s.hub.subscribers, s)
}

// wait returns at a change, after longest, or once ctx has ended.
func (s *subscription) wait(ctx context.Context, longest time.Duration) {
	select {
	case <-s.signal:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}

// take gives the UIDs that have changed since it was last called, in order, and when the last did.
func (s *subscription) take() ([]string, time.Time) {
	s.hub.mu.Lock()
	changed, at := s.changed, s.changedAt
	s.changed = map[string]bool{}
	s.hub.mu.Unlock()
	return slices.Sorted(maps.Keys(changed)), at
}
