package controller

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/events"
)

// LeaseLength is how long a dead replica's streams wait for another.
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
			rank := sha256.Sum256(append([]byte{byte(shard)}, candidate...))
			if taken[candidate] < room && bytes.Compare(rank[:], bestRank[:]) > 0 {
				best, bestRank = candidate, rank
			}
		}
		taken[best]++
		if best == replica {
			own |= 1 << shard
		}
	}
	return own
}

// Lease is this replica's view of who does what. Two views may overlap for a moment, which the streams'
// versions make safe: the lease only keeps replicas from doing each other's work.
type Lease struct {
	// peers is nil for a replica that has every shard for ever.
	peers   Peers
	replica string
	clock   clock
	log     zerolog.Logger

	mu             sync.Mutex
	leaseholders   []string
	shards, gained events.Shards
	// renewedAt is when the view was last asked for. It has been the same, without a gap, from since.
	renewedAt, since time.Time
	// changed is closed when the shards do.
	changed chan struct{}
}

func newLease(peers Peers, replica string, clock clock, log zerolog.Logger) *Lease {
	l := &Lease{peers: peers, replica: replica, clock: clock, log: log, changed: make(chan struct{})}
	if peers == nil {
		l.shards = events.AllShards
	}
	return l
}

// Peers gives Config.Peers.
func (l *Lease) Peers() Peers { return l.peers }

// Shards gives this replica's, and a channel that closes when that changes.
func (l *Lease) Shards() (events.Shards, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.shards, l.changed
}

// Replicas counts the leaseholders, as of the last renewal.
func (l *Lease) Replicas() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(1, len(l.leaseholders))
}

func (l *Lease) tellPeers(news News) {
	if l.Replicas() > 1 {
		l.peers.Tell(news)
	}
}

func (l *Lease) isAssigned(uid string) bool {
	shards, _ := l.Shards()
	return shards.Has(uid)
}

// holds reports whether this replica may act on a stream now.
func (l *Lease) holds(uid string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.shards.Has(uid) && l.isCurrent()
}

// heldSince reports whether no other replica can have acted on the stream from then until ConfirmedFor ago.
func (l *Lease) heldSince(uid string, then time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A replica that has just lost a shard may take a whole lease to notice.
	settled := then.Sub(l.since) >= LeaseLength || (len(l.leaseholders) == 1 && !then.Before(l.since))
	return l.peers != nil && settled && l.shards.Has(uid) && l.clock.Now().Sub(l.renewedAt).Abs() <= ConfirmedFor
}

// renew has a loop of its own, so that nothing else can make the lease lapse.
func (l *Lease) renew(ctx context.Context) error {
	if l.peers == nil {
		return nil
	}
	askedAt := l.clock.Now()
	leaseholders, err := l.peers.Renew(ctx, l.replica, LeaseLength)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.shards
	if !l.isCurrent() {
		held, l.since = 0, l.clock.Now()
	}
	l.renewedAt = askedAt
	if !slices.Equal(leaseholders, l.leaseholders) {
		l.takeShare(leaseholders)
	}
	l.gained |= l.shards &^ held
	return nil
}

// isCurrent needs mu. A lease that was renewed in the future, by a clock that has gone back since, is not.
func (l *Lease) isCurrent() bool {
	return l.peers == nil || l.clock.Now().Sub(l.renewedAt).Abs() < LeaseLength
}

// takeGained gives the shards that this replica may act on now, and those that it has gained or had let lapse since
// the last call.
func (l *Lease) takeGained() (own, gained events.Shards) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isCurrent() {
		return 0, 0
	}
	gained, l.gained = l.gained, 0
	return l.shards, gained
}

// takeShare needs mu.
func (l *Lease) takeShare(leaseholders []string) {
	l.leaseholders, l.since = leaseholders, l.clock.Now()
	if shards := Share(l.replica, leaseholders); shards != l.shards {
		close(l.changed)
		l.shards, l.changed = shards, make(chan struct{})
	}
	l.log.Info().Int("replicas", len(leaseholders)).Int("shards", len(slices.Collect(l.shards.All()))).
		Msg("took a share of the streams")
}

// Resign hands this replica's streams to the others. It is for after Controller.Run has returned.
func (l *Lease) Resign(ctx context.Context) error {
	if l.peers == nil {
		return nil
	}
	l.mu.Lock()
	l.renewedAt = time.Time{}
	l.mu.Unlock()
	return l.peers.Resign(ctx, l.replica)
}
