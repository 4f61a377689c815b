package controller

import (
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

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

	// turn is held from load to act. It guards what follows.
	turn sync.Mutex
	// known has the kind and the name, once the store or a caller has told them.
	known    events.Stream
	workflow *workflow.State
	cron     *cron.State
	wakeAt   time.Time
	effects  effectLedger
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

func (s *stream) forget() { s.workflow, s.cron, s.wakeAt = nil, nil, time.Time{} }

func (s *stream) worthKeeping() bool {
	isLiveCron := s.cron != nil && s.cron.Live
	isActiveWorkflow := s.workflow != nil && (!s.workflow.Finished() || s.workflow.Collecting())
	return isLiveCron || isActiveWorkflow || s.effects.isBackingOff()
}

// streamCache has one stream for each history that is in use, and keeps the idle ones folded while it has room.
type streamCache struct {
	mu sync.Mutex
	// busy has the streams that somebody holds, and idle those that are only kept folded.
	busy map[string]*stream
	idle *simplelru.LRU[string, *stream]
}

func newStreamCache() *streamCache {
	idle, _ := simplelru.NewLRU[string, *stream](cachedStreams, nil) // It fails only for a size below 1.
	return &streamCache{busy: map[string]*stream{}, idle: idle}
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
			s = &stream{uid: uid, namespace: identity.Namespace}
		}
		c.idle.Remove(uid)
		c.busy[uid] = s
	}
	s.holders++
	return s
}

func (c *streamCache) release(s *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.holders--
	if s.holders > 0 {
		return
	}
	delete(c.busy, s.uid)
	if s.worthKeeping() {
		c.idle.Add(s.uid, s)
	}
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
