package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	// inventoryTimeout keeps a cluster that does not answer from holding up the polls.
	inventoryTimeout = 2 * time.Second
	namedWorkflows   = 100
)

// recovery notices when what this process holds may have become untrue: another server has the database, or its
// clock has gone back. The tips keep a stale state from being appended to. This keeps it from lingering.
type recovery struct {
	store      Store
	continuity *continuity
	cluster    Cluster
	lease      *Lease
	cache      *streamCache
	committer  *committer
	random     random
	log        zerolog.Logger

	checkedAt time.Time
	// setBack is how far the clock has lately gone back. Turns from before that may commit until settledAt.
	setBack   time.Duration
	settledAt time.Time
	// unrecorded are the rewinds that the audit does not show yet.
	unrecorded []rewind
}

type rewind struct {
	uid       string
	keptUntil time.Time
}

func newRecovery(config Config, lease *Lease, cache *streamCache, commits *committer) *recovery {
	return &recovery{
		store: config.Store, continuity: &continuity{store: config.Store, cache: cache}, cluster: config.Cluster,
		lease: lease, cache: cache, committer: commits, random: random{config.Entropy}, log: config.Log,
	}
}

// check begins a new era if need be, and reports whether every shard must be taken up again.
func (r *recovery) check(ctx context.Context) (startOver bool, _ error) {
	continuity, err := r.continuity.take(ctx)
	if err != nil {
		return false, fmt.Errorf("see whether the history has gone back: %w", err)
	}
	now := r.store.Now()
	setBack := r.checkedAt.Sub(now)
	r.checkedAt = now
	switch {
	case continuity.Rewound:
		r.log.Error().Time("keptUntil", continuity.KeptUntil).
			Msg("history has gone back: the database has lost commits; dropping every cache and checking the pods")
		r.unrecorded = append(r.unrecorded, rewind{r.random.uid(), continuity.KeptUntil})
	case continuity.Broken:
		r.log.Warn().Msg("the database has restarted or failed over; dropping every cache and checking the pods")
	}
	if setBack > ClockSlack {
		r.log.Error().Stringer("by", setBack).Msg("the clock has gone back; setting the wake times again")
		r.setBack, r.settledAt = r.setBack+setBack, now.Add(callTimeout)
	}
	if setBack > ClockSlack {
		r.cache.beginEra()
	}
	if continuity.Broken || setBack > ClockSlack {
		return true, nil
	}
	return r.setBack > 0 && now.After(r.settledAt), nil
}

// conclude follows a poll that has taken up all that it had to.
func (r *recovery) conclude(ctx context.Context) error {
	if r.checkedAt.After(r.settledAt) {
		r.setBack = 0
	}
	for len(r.unrecorded) > 0 {
		err := r.record(ctx, r.unrecorded[0])
		if err != nil && !errors.Is(err, ErrExists) {
			return fmt.Errorf("record that history has gone back: %w", err)
		}
		r.unrecorded = r.unrecorded[1:]
	}
	return nil
}

func (r *recovery) record(ctx context.Context, found rewind) error {
	unknown, err := r.unknownWorkflows(ctx)
	if err != nil {
		r.log.Warn().Err(err).Msg("cannot say which pods have lost their workflows; the sweep will")
	}
	event := events.HistoryRewound{Replica: r.lease.replica, KeptUntil: found.keptUntil, UnknownWorkflows: unknown}
	stream := events.Stream{UID: found.uid, Kind: events.KindIncident, Name: "history-rewound"}
	record := events.Record{Version: 1, Time: r.store.Now(), Actor: events.ActorController, Event: event}
	return r.committer.commit(ctx, Change{
		Stream: stream, Records: []events.Record{record}, Listing: projections.OfIncident(stream, record),
	})
}

func (r *recovery) unknownWorkflows(ctx context.Context) (names []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, inventoryTimeout)
	defer cancel()
	pods, _, err := r.cluster.Inventory(ctx)
	if err != nil {
		return nil, err
	}
	owners := map[string]string{}
	for _, each := range pods {
		if owner := pod.RefOf(each).Owner; r.lease.isAssigned(owner.UID) && !servesNamespace(each) {
			owners[owner.UID] = path.Join(owner.Namespace, owner.Name)
		}
	}
	heads, err := r.store.Heads(ctx, slices.Sorted(maps.Keys(owners))...)
	if err != nil {
		return nil, err
	}
	for _, head := range heads {
		delete(owners, head.Stream.UID)
	}
	names = slices.Sorted(maps.Values(owners))
	return names[:min(len(names), namedWorkflows)], nil
}
