package controller

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

func queueOf(claims int) *lock.State {
	state := lock.New(events.Stream{})
	for i := range claims {
		claim := events.Claim{Ticket: events.Ticket{Request: i}, Locks: []string{"a/Mutex/m"}}
		state.Apply(events.Record{Version: i + 1, Event: events.ClaimQueued{Claim: claim}})
	}
	return state
}

func TestLocksAreCachedUpToSomeBytes(t *testing.T) {
	cache := newLockCache(3 * queueOf(100).Size())
	for i := range 5 {
		cache.keep(fmt.Sprint(i), queueOf(100))
	}
	assert.Equal(t, []string{"2", "3", "4"}, cache.byName.Keys())

	cache.keep("long", queueOf(1_000))
	assert.Equal(t, []string{"long"}, cache.byName.Keys())
	assert.Len(t, cache.take("long").Queue, 1_000)
	assert.Zero(t, cache.used)
}
