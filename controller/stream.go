package controller

import (
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// cachedStreams bounds the idle streams that are kept folded. Finished workflows are not among them.
const cachedStreams = 20_000

// stream is what this process holds of one history. All of it can be lost at any time.
type stream struct {
	uid, namespace string

	// holders is the streamCache's, and inbox the reconcileQueue's. Each guards its own.
	holders int
	inbox   inbox
	// isCostly says that its last decision, or the last pod that was built for it, did much work.
	isCostly atomic.Bool
	// claim is for the folded workflow.
	claim *memory.Claim

	// turn is held from load to act. It guards what follows.
	turn sync.Mutex
	// era is the cache's, as of when the last turn began.
	era int64
	// known has the kind and the name, once the store or a caller has told them.
	known    events.Stream
	workflow *workflow.State
	cron     *cron.State
	wakeAt   time.Time
	// needs is the memory to ask for before the next load, and loadedAt when the last one ended.
	needs    int
	loadedAt time.Time
	// isVouchedFor says that the store was seen not to have gone back, after the workflow was read from it.
	isVouchedFor bool
	effects      effectLedger
	// creates has a flag for each create that is under way, which withdraws it if it has not begun.
	creates map[workflow.Effect]*atomic.Bool
}

func (s *stream) identity() events.Stream { return events.Stream{UID: s.uid, Namespace: s.namespace} }

// describe names the stream for an error. It needs the turn.
func (s *stream) describe() string {
	if s.known.Name == "" {
		return "stream " + s.uid
	}
	return strings.ToLower(string(s.known.Kind)) + " " + path.Join(s.known.Namespace, s.known.Name)
}

// forget leaves a stream that waits for memory its place in the line.
func (s *stream) forget() {
	if s.workflow != nil {
		s.claim.Release()
	}
	s.workflow, s.cron, s.wakeAt, s.isVouchedFor = nil, nil, time.Time{}, false
}

// enter drops what is from an earlier era. It needs the turn.
func (s *stream) enter(era int64) {
	if s.era != era {
		s.forget()
		s.era = era
		s.effects.forgetFailures()
	}
}

func (s *stream) worthKeeping() bool {
	isLiveCron := s.cron != nil && s.cron.Live
	isActiveWorkflow := s.workflow != nil && (!s.workflow.Finished() || s.workflow.Collecting())
	return isLiveCron || isActiveWorkflow || s.effects.isBackingOff()
}

// streamCache has one stream for each history that is in use, and keeps the idle ones folded while it has room.
type streamCache struct {
	// era counts the times that all that was folded has been declared void.
	era atomic.Int64

	pool *memory.Pool

	mu sync.Mutex
	// busy has the streams that somebody holds, and idle those that are only kept folded.
	busy map[string]*stream
	idle *simplelru.LRU[string, *stream]
}

func newStreamCache(pool *memory.Pool) *streamCache {
	c := &streamCache{pool: pool, busy: map[string]*stream{}}
	c.idle, _ = simplelru.NewLRU(cachedStreams, func(_ string, removed *stream) { // It fails only for a size below 1.
		if removed.holders == 0 {
			removed.claim.Release()
		}
	})
	pool.ReclaimBy(c.dropOldest)
	return c
}

func (c *streamCache) dropOldest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _, dropped := c.idle.RemoveOldest()
	return dropped
}

// acquire keeps a stream from being dropped until it is released.
func (c *streamCache) acquire(identity events.Stream) *stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	uid := identity.UID
	s := c.busy[uid]
	if s == nil {
		s, _ = c.idle.Peek(uid)
		if s == nil {
			s = &stream{uid: uid, namespace: identity.Namespace, claim: c.pool.Claim()}
		}
		c.busy[uid] = s
	}
	s.holders++
	c.idle.Remove(uid)
	return s
}

func (c *streamCache) release(s *stream) {
	defer c.pool.Trim()
	c.mu.Lock()
	defer c.mu.Unlock()
	s.holders--
	if s.holders > 0 {
		return
	}
	delete(c.busy, s.uid)
	if s.claim.IsOverdrawn() {
		s.forget()
	}
	isKept := s.worthKeeping()
	if !isKept || s.workflow == nil {
		s.claim.Release()
	}
	if isKept {
		c.idle.Add(s.uid, s)
	}
}

// beginEra drops the idle streams now, and the others' states at their next turn.
func (c *streamCache) beginEra() {
	c.era.Add(1)
	c.keepOnly(0)
}

// keepOnly lets go of other replicas' streams, which a command or an earlier share has left in the cache.
func (c *streamCache) keepOnly(own events.Shards) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, uid := range c.idle.Keys() {
		if !own.Has(uid) {
			c.idle.Remove(uid)
		}
	}
}
