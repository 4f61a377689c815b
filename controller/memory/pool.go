package memory

import (
	"context"
	"slices"
	"sync"
)

// A claim up to one of these sizes may fill a pool beyond its capacity, and so does not wait behind larger ones.
const (
	Small  = 256 << 10
	Medium = 4 << 20
)

// Pool is one share of a budget. Its claims stay within its capacity, with two exceptions: smaller ones have headroom,
// and one claim at a time may be overdrawn, by any amount. So a claim can wait while it holds bytes without a
// deadlock, provided that no piece of work waits with two claims on one pool.
type Pool struct {
	Name     string
	capacity int
	reclaim  func() bool

	mu   sync.Mutex
	used int
	// overdrawn is the claim that has been let past the capacity, and waiting has those that were refused, in order.
	overdrawn *Claim
	waiting   []*Claim
}

// Claim is the bytes that one holder has. One goroutine at a time may grow it.
type Claim struct {
	pool *Pool
	// The pool's mutex guards the rest. granted is set while the claim waits for wanted.
	bytes, wanted int
	granted       chan struct{}
	settled       bool
}

// NewPool is empty.
func NewPool(name string, capacity int) *Pool { return &Pool{Name: name, capacity: capacity} }

// ReclaimBy names what drops the longest idle entry of the pool's cache, or gives false if there is none. Call it
// before the pool is used. Hold no lock of that cache while sizing a claim.
func (p *Pool) ReclaimBy(dropOldest func() bool) { p.reclaim = dropOldest }

// Claim has no bytes yet.
func (p *Pool) Claim() *Claim { return &Claim{pool: p} }

// Usage is how a pool stands.
type Usage struct{ Capacity, Used, Waiting int }

// Usage is for metrics.
func (p *Pool) Usage() Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Usage{Capacity: p.capacity, Used: p.used, Waiting: len(p.waiting)}
}

// Trim has the cache let go of what is idle while the pool is short of room. Call it when an entry has become idle.
func (p *Pool) Trim() { p.makeRoom(0) }

func (p *Pool) makeRoom(bytes int) {
	for p.reclaim != nil && p.lacks(bytes) {
		if !p.reclaim() {
			return
		}
	}
}

func (p *Pool) lacks(bytes int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.regular()+bytes > p.capacity
}

// regular is what is used apart from the overdrawn claim.
func (p *Pool) regular() int {
	if p.overdrawn == nil {
		return p.used
	}
	return p.used - p.overdrawn.bytes
}

func (p *Pool) fits(c *Claim, bytes int) bool {
	ceiling := p.capacity
	switch {
	case bytes <= Small:
		ceiling += p.capacity / 2
	case bytes <= Medium:
		ceiling += p.capacity / 4
	}
	return bytes <= c.bytes || c == p.overdrawn || p.regular()-c.bytes+bytes <= ceiling
}

func (p *Pool) set(c *Claim, bytes int) {
	p.used += bytes - c.bytes
	c.bytes = bytes
}

// admit grants the waiting claims that fit, and overdraws for the first that does not.
func (p *Pool) admit() {
	if p.overdrawn != nil && p.overdrawn.settled && p.used <= p.capacity {
		p.overdrawn = nil
	}
	var refused []*Claim
	for _, c := range p.waiting {
		if !p.fits(c, c.wanted) && p.overdrawn == nil {
			p.overdrawn = c
		}
		if p.fits(c, c.wanted) {
			p.set(c, c.wanted)
			c.stopWaiting()
		} else {
			refused = append(refused, c)
		}
	}
	p.waiting = refused
}

func (p *Pool) withdraw(c *Claim) {
	if c.granted != nil {
		p.waiting = slices.DeleteFunc(p.waiting, func(other *Claim) bool { return other == c })
		c.stopWaiting()
	}
}

func (c *Claim) stopWaiting() {
	close(c.granted)
	c.granted = nil
}

// Resize never blocks. If it gives false, the claim has what it had, and a place in the line: it gets the bytes when
// its turn comes, and Resize then gives true.
func (c *Claim) Resize(bytes int) bool { return c.Ask(bytes) == nil }

// Ask is Resize, and gives nil or else a channel that closes when it is worth asking again.
func (c *Claim) Ask(bytes int) <-chan struct{} {
	p := c.pool
	if more := bytes - c.Bytes(); more > 0 && !c.IsOverdrawn() {
		p.makeRoom(more)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.settled = false
	if p.fits(c, bytes) {
		shrinks := bytes < c.bytes
		p.withdraw(c)
		p.set(c, bytes)
		if shrinks {
			p.admit()
		}
		return nil
	}
	c.wanted = bytes
	if c.granted == nil {
		c.granted, p.waiting = make(chan struct{}), append(p.waiting, c)
	}
	p.admit()
	return c.granted
}

// Await is Resize that waits its turn. After an error the claim has left the line.
func (c *Claim) Await(ctx context.Context, bytes int) error {
	for {
		granted := c.Ask(bytes)
		if granted == nil {
			return nil
		}
		select {
		case <-granted:
		case <-ctx.Done():
			c.LeaveLine()
			return ctx.Err()
		}
	}
}

// LeaveLine gives up the place that a refused Resize has taken.
func (c *Claim) LeaveLine() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.withdraw(c)
}

// Settle says that the claim has stopped growing for now. If it is overdrawn, that ends once the pool has room for it.
func (c *Claim) Settle() {
	p := c.pool
	if !c.IsOverdrawn() {
		return
	}
	if bytes := c.Bytes(); bytes <= p.capacity {
		p.makeRoom(bytes)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.settled = true
	p.admit()
}

// Shrink gives back all but that many bytes. Unlike Resize it never calls the pool's cache.
func (c *Claim) Shrink(bytes int) {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.set(c, min(bytes, c.bytes))
	p.admit()
}

// Release gives all back, and leaves the line. The claim can be used again.
func (c *Claim) Release() {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.withdraw(c)
	p.set(c, 0)
	if p.overdrawn == c {
		p.overdrawn = nil
	}
	p.admit()
}

// Bytes is what the claim has.
func (c *Claim) Bytes() int {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.bytes
}

// IsOverdrawn reports whether the claim is the one past the pool's capacity. Its holder must not keep it while idle.
func (c *Claim) IsOverdrawn() bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.pool.overdrawn == c
}

// HoldsOthersUp reports whether the claim is overdrawn while others wait for that.
func (c *Claim) HoldsOthersUp() bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.pool.overdrawn == c && len(c.pool.waiting) > 0
}
