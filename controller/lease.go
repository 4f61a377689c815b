package controller

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/wakeline/wakeline/events"
)

// LeaseLength is how long a dead replica's streams wait for another. Each poll renews the lease.
const LeaseLength = 6 * time.Second

// Share gives a replica its shards. Each replica works that out from the same list of leaseholders, so no
// shard is ever without one. A shard goes to the replica that ranks it highest, among those that have room,
// which moves few of them when one comes or goes.
func Share(replica string, leaseholders []string) (own events.Shards) {
	if !slices.Contains(leaseholders, replica) {
		return 0
	}
	taken, room := map[string]int{}, (events.ShardCount+len(leaseholders)-1)/len(leaseholders)
	for shard := range events.ShardCount {
		var best string
		var bestRank [sha256.Size]byte
		for _, candidate := range leaseholders {
			if rank := sha256.Sum256(append([]byte{byte(shard)}, candidate...)); taken[candidate] < room && bytes.Compare(rank[:], bestRank[:]) > 0 {
				best, bestRank = candidate, rank
			}
		}
		if taken[best]++; best == replica {
			own |= 1 << shard
		}
	}
	return own
}

// lease is this replica's view of who does what. Two views may overlap for a moment, which the streams'
// versions make safe: the lease only keeps replicas from doing each other's work.
type lease struct {
	mu           sync.Mutex
	leaseholders []string
	shards       events.Shards
	// renewedAt is when the view was last asked for. It has been the same, without a gap, from since.
	renewedAt, since time.Time
	// changed is closed when the shards do.
	changed chan struct{}
}

// Shards gives those whose pods should be watched, and a channel that closes when that changes.
func (c *Controller) Shards() (events.Shards, <-chan struct{}) {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	return c.lease.shards, c.lease.changed
}

// Replicas counts the leaseholders, as of the last renewal.
func (c *Controller) Replicas() int {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	return max(1, len(c.lease.leaseholders))
}

func (c *Controller) isAssigned(uid string) bool {
	shards, _ := c.Shards()
	return shards.Has(uid)
}

// holds reports whether this replica may act on a stream now.
func (c *Controller) holds(uid string) bool {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	return c.Peers == nil || (c.lease.shards.Has(uid) && c.Store.Now().Sub(c.lease.renewedAt) < LeaseLength)
}

// heldSince reports whether no other replica can have acted on the stream from then until ConfirmedFor ago.
func (c *Controller) heldSince(uid string, then time.Time) bool {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	l := &c.lease
	// A replica that has just lost a shard may take a whole lease to notice.
	settled := then.Sub(l.since) >= LeaseLength || (len(l.leaseholders) == 1 && !then.Before(l.since))
	return c.Peers != nil && settled && l.shards.Has(uid) && c.Store.Now().Sub(l.renewedAt) <= ConfirmedFor
}

// renew gives the shards that this replica has now, and those of them that it has gained or had let lapse.
func (c *Controller) renew(ctx context.Context) (own, gained events.Shards, _ error) {
	if c.Peers == nil {
		return events.AllShards, 0, nil
	}
	askedAt := c.Store.Now()
	leaseholders, err := c.Peers.Renew(ctx, c.Replica, LeaseLength)
	if err != nil {
		return 0, 0, err
	}
	l := &c.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.shards
	if lapsed := c.Store.Now().Sub(l.renewedAt) >= LeaseLength; lapsed {
		held, l.since = 0, c.Store.Now()
	}
	if l.renewedAt = askedAt; !slices.Equal(leaseholders, l.leaseholders) {
		l.leaseholders, l.since = leaseholders, c.Store.Now()
		if shards := Share(c.Replica, leaseholders); shards != l.shards {
			close(l.changed)
			l.shards, l.changed = shards, make(chan struct{})
		}
		c.Log.Info().Int("replicas", len(leaseholders)).Int("shards", len(slices.Collect(l.shards.All()))).Msg("took a share of the streams")
	}
	return l.shards, l.shards &^ held, nil
}

// Resign hands this replica's streams to the others. It is for after Run has returned.
func (c *Controller) Resign(ctx context.Context) error {
	if c.Peers == nil {
		return nil
	}
	c.lease.mu.Lock()
	c.lease.renewedAt = time.Time{}
	c.lease.mu.Unlock()
	return c.Peers.Resign(ctx, c.Replica)
}
