package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// committer is the one way to the store's Append.
type committer struct {
	store     Store
	lease     *Lease
	queue     *reconcileQueue
	meter     Meter
	log       zerolog.Logger
	listeners []func(Change)
}

// commit appends, and then tells whoever listens and whoever must reconcile.
func (c *committer) commit(ctx context.Context, changes ...Change) error {
	if err := c.append(ctx, changes); err != nil {
		return err
	}
	c.announce(changes)
	return nil
}

// append must be followed by announce if it succeeds.
func (c *committer) append(ctx context.Context, changes []Change) error {
	began, appended := c.store.Now(), 0
	for i, change := range changes {
		appended += len(change.Records)
		changes[i].Occurrences = projections.OccurrencesOf(change.Listing, change.Records)
	}
	err := c.store.Append(ctx, changes...)
	c.meter.Appended(c.store.Now().Sub(began), appended, err)
	return err
}

func (c *committer) announce(changes []Change) {
	now := c.store.Now()
	var news News
	for _, change := range changes {
		change.Tip = nil // A listener that kept it would keep the whole state.
		for _, record := range change.Records {
			logRecord(c.log, change.Stream, record)
		}
		if len(change.Records) > 0 {
			news.Changed = append(news.Changed, change.Stream)
			for _, listen := range c.listeners {
				listen(change)
			}
		}
		news.Due |= c.prompt(change, now)
		news.Pools |= poolsElsewhere(change, c.lease)
	}
	if news.Due != 0 || news.Pools != 0 || len(news.Changed) > 0 {
		c.lease.tellPeers(news)
	}
}

// commitShared is commit for streams that any writer may open, such as a lock's. If another has just opened one, that
// is a conflict like any other.
func (c *committer) commitShared(ctx context.Context, changes ...Change) error {
	return c.commitAnswering(ctx, nil, changes)
}

// commitAnswering is commitShared, and leaves the locks' answers for the reconciles that the changes prompt. That saves
// those the asking.
func (c *committer) commitAnswering(ctx context.Context, answers []lock.Answer, changes []Change) error {
	err := c.append(ctx, changes)
	if errors.Is(err, ErrExists) {
		return ErrConflict
	} else if err != nil {
		return err
	}
	for _, answer := range answers {
		if c.lease.holds(answer.Claim.Workflow) {
			defer c.queue.leaveAnswer(answer)()
		}
	}
	c.announce(changes)
	return nil
}

// prompt has the streams that a change has made due reconciled, without waiting for a poll. It gives the shards of
// those that are another replica's.
func (c *committer) prompt(change Change, now time.Time) (elsewhere events.Shards) {
	due := change.Nudge
	if moment.Reached(change.WakeAt, now) {
		due = append(slices.Clip(due), change.Stream.UID)
	}
	for i, uid := range due {
		if !c.lease.holds(uid) {
			elsewhere |= 1 << events.ShardOf(uid)
			continue
		}
		c.queue.post(events.Stream{UID: uid, Namespace: change.Stream.Namespace}, func(mail *mailbox) {
			mail.wake(i < len(change.Nudge))
		})
	}
	return elsewhere
}

// untilNoConflict repeats an attempt that lost to another writer.
func untilNoConflict(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if !errors.Is(err, ErrConflict) || ctx.Err() != nil {
			return err
		}
	}
}
