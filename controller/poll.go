package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const (
	pollInterval = 200 * time.Millisecond
	duePerPoll   = 2_000
)

// poller finds the streams whose wake time has passed. All progress rests on it.
type poller struct {
	store Store
	lease *Lease
	queue *reconcileQueue
	logs  *logKeeper
	meter Meter

	// unrecovered are the shards whose work in progress has not been taken up yet.
	unrecovered events.Shards
	// sooner asks for a poll ahead of the interval.
	sooner chan struct{}
}

func newPoller(store Store, lease *Lease, queue *reconcileQueue, logs *logKeeper, meter Meter) *poller {
	own, _ := lease.Shards()
	return &poller{
		store: store, lease: lease, queue: queue, logs: logs, meter: meter,
		unrecovered: own, sooner: make(chan struct{}, 1),
	}
}

func (p *poller) poll(ctx context.Context) error {
	own, gained, err := p.lease.renew(ctx)
	if err != nil {
		return fmt.Errorf("renew the lease: %w", err)
	}
	p.logs.visitDue(own)
	p.unrecovered = (p.unrecovered | gained) & own
	if p.unrecovered != 0 {
		// A shard's work in progress is taken up all at once: its effects may have died with another process.
		err = p.wake(ctx, p.unrecovered, workflow.Beat, 0)
	} else {
		err = p.wake(ctx, own, 0, duePerPoll)
	}
	if err != nil {
		return err
	}
	p.unrecovered = 0
	p.queue.retryStalled()
	return nil
}

// wake with a horizon is a take-over, after which nothing that was known of the pods is trusted.
func (p *poller) wake(ctx context.Context, shards events.Shards, horizon time.Duration, limit int) error {
	due, err := p.store.Due(ctx, shards, horizon, limit)
	if err != nil {
		return err
	}
	now := p.store.Now()
	for _, head := range due {
		p.queue.post(head.Stream, func(mail *mailbox) {
			if !mail.due && !head.WakeAt.After(now) {
				p.meter.Woke(now.Sub(head.WakeAt))
			}
			mail.due = true
			mail.nudges, mail.version = max(mail.nudges, head.Nudges), max(mail.version, head.Version)
			if horizon > 0 {
				mail.hints = append(mail.hints, workflow.Recheck{})
			}
		})
	}
	return nil
}

func (p *poller) hear(news News) {
	own, _ := p.lease.Shards()
	if news.Due&own == 0 {
		return
	}
	select {
	case p.sooner <- struct{}{}:
	default:
	}
}
