package controller

import (
	"context"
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
	pools *Pools
	meter Meter
	// notify is the reconciler's. A notifier stays due while it sends, which is not worth a reconcile at each poll.
	notify func(events.Stream)

	reminders *reminders
	recovery  *recovery
	// unrecovered are the shards whose work in progress has not been taken up yet.
	unrecovered events.Shards
	// unsettled are those that were taken over lately, the last of them at takenAt.
	unsettled events.Shards
	takenAt   time.Time
	// sooner asks for a poll ahead of the interval.
	sooner chan struct{}
}

func newPoller(
	store Store, lease *Lease, queue *reconcileQueue, logs *logKeeper, pools *Pools, reminders *reminders, recovery *recovery,
	meter Meter,
) *poller {
	own, _ := lease.Shards()
	return &poller{
		store: store, lease: lease, queue: queue, logs: logs, pools: pools, reminders: reminders, recovery: recovery, meter: meter,
		unrecovered: own, sooner: make(chan struct{}, 1),
	}
}

func (p *poller) poll(ctx context.Context) error {
	startOver, err := p.recovery.check(ctx)
	if err != nil {
		return err
	}
	own, gained := p.lease.takeGained()
	if startOver {
		gained = own
		p.reminders.clear()
		p.queue.endAsides()
	}
	if own == 0 {
		return nil // The renewal that ends a lapse gains every shard anew.
	}
	if gained != 0 {
		p.pools.takeOver()
	}
	p.logs.visitDue(own)
	for _, reminded := range p.reminders.takeDue(p.store.Now()) {
		p.queue.post(reminded, func(mail *mailbox) { mail.reminded = true })
	}
	p.unrecovered = (p.unrecovered | gained) & own
	if p.unrecovered != 0 {
		err = p.takeOver(ctx, p.unrecovered)
	} else {
		// Streams that cannot move stay first in line, and must not hide the others.
		err = p.wake(ctx, own, 0, duePerPoll+p.queue.countStalled())
	}
	if err != nil {
		return err
	}
	if p.unrecovered != 0 && p.lease.peers != nil {
		p.unsettled, p.takenAt = p.unsettled|p.unrecovered, p.store.Now()
	}
	p.unrecovered = 0
	p.queue.retryStalled()
	if err := p.settle(ctx, own); err != nil {
		return err
	}
	if err := p.pools.poll(ctx); err != nil {
		return err
	}
	return p.recovery.conclude(ctx)
}

// takeOver takes up the shards' work in progress all at once: effects and reminders may have died with another process.
func (p *poller) takeOver(ctx context.Context, shards events.Shards) error {
	// In this order, a stream that goes from the first kind to the second meanwhile is not missed.
	if err := p.wake(ctx, shards, workflow.Beat+p.recovery.setBack, 0); err != nil {
		return err
	}
	stranded, err := p.store.Stranded(ctx, shards)
	if err != nil {
		return err
	}
	for _, stream := range stranded {
		p.queue.post(stream, func(mail *mailbox) { mail.due, mail.nudged = true, true })
	}
	attended, err := p.store.Attended(ctx, shards)
	for _, stream := range attended {
		p.queue.post(stream, func(mail *mailbox) {
			mail.reminded, mail.nudged, mail.hints = true, true, append(mail.hints, workflow.Recheck{})
		})
	}
	return err
}

// settle looks at the attended streams of a take-over once more. Their last owner may have gone on for a whole lease, and
// started a pod whose reminder only it has.
func (p *poller) settle(ctx context.Context, own events.Shards) error {
	if p.unsettled == 0 || p.store.Now().Sub(p.takenAt).Abs() < 2*LeaseLength {
		return nil
	}
	attended, err := p.store.Attended(ctx, p.unsettled&own)
	if err != nil {
		return err
	}
	for _, stream := range attended {
		p.queue.post(stream, func(mail *mailbox) { mail.reminded, mail.nudged = true, true })
	}
	p.unsettled = 0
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
		if head.Stream.Kind == events.KindNotifier {
			p.notify(head.Stream)
			continue
		}
		p.queue.post(head.Stream, func(mail *mailbox) {
			if !mail.due && !mail.nudged && !head.WakeAt.After(now) {
				p.meter.Woke(now.Sub(head.WakeAt))
			}
			mail.wake(len(head.NudgedBy) > 0)
			mail.version = max(mail.version, head.Version)
			if horizon > 0 {
				mail.hints = append(mail.hints, workflow.Recheck{})
			}
		})
	}
	return nil
}

func (p *poller) hear(news News) {
	own, _ := p.lease.Shards()
	concernsPools := p.pools.hear(news)
	if news.Due&own == 0 && !concernsPools {
		return
	}
	select {
	case p.sooner <- struct{}{}:
	default:
	}
}
