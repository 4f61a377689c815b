package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/pod"
)

// sweepAfter leaves a finished workflow time to clean up by itself, which its history then shows.
const sweepAfter = time.Minute

// Sweep deletes what a finished workflow has left behind: an object whose creation landed after its
// clean-up, or a pod stuck on a dead machine. Objects of a workflow that the store does not know, as
// after a restore, are reported and left alone.
func (c *Controller) Sweep(ctx context.Context) error {
	c.dropForeign()
	pods, budgets, err := c.Cluster.Inventory(ctx)
	if err != nil {
		return err
	}
	objects, err := c.Cluster.Objects(ctx)
	if err != nil {
		return err
	}
	owners := map[string]pod.Owner{}
	for _, object := range objects {
		owners[object.Owner.UID] = object.Owner
	}
	for _, each := range pods {
		owner := pod.RefOf(each).Owner
		owners[owner.UID] = owner
	}
	for _, budget := range budgets {
		owners[budget.Owner.UID] = budget.Owner
	}
	maps.DeleteFunc(owners, func(uid string, _ pod.Owner) bool { return !c.holds(uid) })
	over, err := c.longFinished(ctx, owners)
	now := c.Store.Now()
	for _, each := range pods {
		ref, seen := pod.RefOf(each), pod.Observe(each)
		head, isOver := over[ref.Owner.UID]
		isOver = isOver && (!pod.IsCollector(each) || head.WakeAt.IsZero())
		overdue := seen.Deleting != "" && now.Sub(seen.GoneBy) > sweepAfter && len(each.Finalizers) == 0
		if isOver && (overdue || seen.Deleting == "" && (!head.Live || seen.End.Phase == "")) {
			c.Log.Warn().Str("namespace", each.Namespace).Str("pod", each.Name).Msg("deleting a pod that its workflow no longer wants")
			err = errors.Join(err, c.Cluster.DeletePod(ctx, ref, overdue))
		}
	}
	for _, budget := range budgets {
		if _, isOver := over[budget.Owner.UID]; isOver {
			err = errors.Join(err, c.Cluster.DeleteBudget(ctx, budget))
		}
	}
	for _, object := range objects {
		if head, isOver := over[object.Owner.UID]; isOver && !head.Live {
			err = errors.Join(err, c.Cluster.DeleteObject(ctx, object))
		}
	}
	return err
}

// longFinished gives the heads of those owners that finished a while ago, and reports the unknown ones.
func (c *Controller) longFinished(ctx context.Context, owners map[string]pod.Owner) (map[string]Head, error) {
	over, unknown := map[string]Head{}, maps.Clone(owners)
	for uids := range slices.Chunk(slices.Sorted(maps.Keys(owners)), 1_000) {
		heads, err := c.Store.Heads(ctx, uids...)
		if err != nil {
			return nil, err
		}
		for _, head := range heads {
			if delete(unknown, head.Stream.UID); head.Phase.Finished() && c.Store.Now().Sub(head.FinishedAt) > sweepAfter {
				over[head.Stream.UID] = head
			}
		}
	}
	for _, owner := range unknown {
		c.Log.Warn().Str("namespace", owner.Namespace).Str("name", owner.Name).Str("uid", owner.UID).
			Msg("the cluster has objects of a workflow that the database does not know; they are left alone")
	}
	return over, nil
}
