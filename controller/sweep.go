package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/domain/pod"
)

const (
	sweepInterval = time.Minute
	// sweepAfter leaves a finished workflow time to clean up by itself, which its history then shows.
	sweepAfter = time.Minute
)

// sweeper deletes what a finished workflow has left behind: an object whose creation landed after its
// clean-up, or a pod stuck on a dead machine. Objects of a workflow that the store does not know, as
// after a restore, are reported and left alone.
type sweeper struct {
	store   Store
	cluster Cluster
	lease   *Lease
	cache   *streamCache
	pools   *Pools
	meter   Meter
	log     zerolog.Logger
}

func (s *sweeper) sweep(ctx context.Context) error {
	own, _ := s.lease.Shards()
	s.cache.keepOnly(own)
	pods, budgets, err := s.cluster.Inventory(ctx)
	if err != nil {
		return fmt.Errorf("list pods and budgets: %w", err)
	}
	for _, each := range pods {
		s.pools.notice(each, false) // The watch may have missed a worker.
	}
	pods = slices.DeleteFunc(slices.Clone(pods), servesNamespace)
	objects, err := s.cluster.Objects(ctx)
	if err != nil {
		return fmt.Errorf("list volume claims and anchors: %w", err)
	}
	owners := map[string]pod.Owner{}
	for _, object := range objects {
		owners[object.Owner.UID] = object.Owner
	}
	for _, each := range pods {
		owner := pod.RefOf(each).Owner
		owners[owner.UID] = owner
	}
	maps.DeleteFunc(owners, func(uid string, _ pod.Owner) bool { return !s.lease.holds(uid) })
	// Every replica counts every budget, so that a leak shows even if no replica takes care of its shard.
	for _, budget := range budgets {
		owners[budget.Owner.UID] = budget.Owner
	}
	over, unknown, err := s.longFinished(ctx, owners)
	if err != nil {
		return err
	}
	s.meter.Swept(countLeaked(budgets, over, unknown))
	maps.DeleteFunc(over, func(uid string, _ Head) bool { return !s.lease.holds(uid) })
	now := s.store.Now()
	for _, each := range pods {
		ref, seen := pod.RefOf(each), pod.Observe(each)
		head, isOver := over[ref.Owner.UID]
		isOver = isOver && (!pod.IsCollector(each) || head.WakeAt.IsZero())
		overdue := seen.Deleting != "" && now.Sub(seen.GoneBy) > sweepAfter && len(each.Finalizers) == 0
		if isOver && (overdue || seen.Deleting == "" && (!head.Live || seen.End.Phase == "")) {
			s.log.Warn().Str("namespace", each.Namespace).Str("pod", each.Name).
				Msg("deleting a pod that its workflow no longer wants")
			err = errors.Join(err, s.cluster.DeletePod(ctx, ref, overdue))
		}
	}
	for _, budget := range budgets {
		if _, isOver := over[budget.Owner.UID]; isOver {
			err = errors.Join(err, s.cluster.DeleteBudget(ctx, budget))
		}
	}
	for _, object := range objects {
		if head, isOver := over[object.Owner.UID]; isOver && !head.Live {
			err = errors.Join(err, s.cluster.DeleteObject(ctx, object))
		}
	}
	return err
}

// countLeaked goes by what the cluster lists, whatever a history or an earlier deletion has said.
func countLeaked(budgets []pod.Ref, over map[string]Head, unknown map[string]pod.Owner) (leaked int) {
	for _, budget := range budgets {
		_, isOver := over[budget.Owner.UID]
		if _, isUnknown := unknown[budget.Owner.UID]; isOver || isUnknown {
			leaked++
		}
	}
	return leaked
}

// longFinished gives the heads of those owners that finished a while ago, and the unknown ones, which it reports.
func (s *sweeper) longFinished(
	ctx context.Context, owners map[string]pod.Owner,
) (over map[string]Head, unknown map[string]pod.Owner, _ error) {
	over, unknown = map[string]Head{}, maps.Clone(owners)
	for uids := range slices.Chunk(slices.Sorted(maps.Keys(owners)), 1_000) {
		heads, err := s.store.Heads(ctx, uids...)
		if err != nil {
			return nil, nil, err
		}
		for _, head := range heads {
			delete(unknown, head.Stream.UID)
			if head.Phase.Finished() && s.store.Now().Sub(head.FinishedAt) > sweepAfter {
				over[head.Stream.UID] = head
			}
		}
	}
	for _, owner := range unknown {
		s.log.Warn().Str("namespace", owner.Namespace).Str("name", owner.Name).Str("uid", owner.UID).
			Msg("the cluster has objects of a workflow that the database does not know; they are left alone")
	}
	return over, unknown, nil
}
