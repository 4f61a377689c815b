package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/events"
)

const (
	// roundReaders bounds the rounds that read the store at once, which leaves its connections to workflows.
	roundReaders = 2
	// roundGrace lets a round end, and record what it has sent, once the service has been told to stop.
	roundGrace = 2 * time.Second
)

// rounds sends what waits for notifiers. A round reads, sends and then records, so a crash can repeat a message and
// cannot lose one.
type rounds struct {
	store     Store
	outbox    Outbox
	lease     *Lease
	committer *committer
	courier   *courier

	errands *errands[events.Stream]
	readers chan struct{}
	// unrecorded has, by a notifier's UID, the []notifier.Result whose commit has failed. They are not sent again.
	unrecorded sync.Map
}

// round is a notifier as it stands, with its first deliveries unless it is paused.
type round struct {
	heldNotifier
	nudges      int
	pausedUntil time.Time
	waiting     []notifier.Delivery
}

// prompt does not block.
func (r *rounds) prompt(stream events.Stream) { r.errands.ask(stream.Namespace, stream) }

func (r *rounds) take(running context.Context, stream events.Stream) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(running))
	defer cancel()
	defer context.AfterFunc(running, func() { time.AfterFunc(roundGrace, cancel) })()
	err := r.move(ctx, stream.UID)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("notifier %s/%s: %w", stream.Namespace, stream.Name, err)
	}
	return nil
}

func (r *rounds) move(ctx context.Context, uid string) error {
	if results, has := r.unrecorded.LoadAndDelete(uid); has {
		return r.record(ctx, uid, nil, results.([]notifier.Result))
	}
	current, err := r.read(ctx, uid, false)
	if err != nil || current == nil || !r.lease.holds(uid) {
		return err
	}
	now := r.store.Now()
	if len(current.waiting) == 0 {
		return r.commit(ctx, current, notifier.Settlement{}, current.pausedUntil)
	}
	plan := current.Plan(current.waiting, now)
	switch {
	case len(plan.Dropped) > 0:
		return r.commit(ctx, current, current.Drop(now, plan.Dropped), now)
	case len(plan.Letters) == 0:
		return r.commit(ctx, current, notifier.Settlement{}, plan.WakeAt)
	}
	results := r.courier.send(ctx, current.State, plan.Letters)
	if ctx.Err() != nil {
		return ctx.Err() // The receiver is not to blame.
	}
	return r.record(ctx, uid, current, results)
}

// read gives nil for a notifier that is owed nothing, unless it is to record.
func (r *rounds) read(ctx context.Context, uid string, toRecord bool) (*round, error) {
	r.readers <- struct{}{}
	defer func() { <-r.readers }()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// The nudges are counted first, so that a delivery which this round misses leaves one standing.
	head, err := readHead(ctx, r.store, uid)
	if err != nil || (head.WakeAt.IsZero() && !toRecord) {
		return nil, err
	}
	listing, err := r.outbox.ListingOf(ctx, uid, true)
	if err != nil {
		return nil, err
	}
	current := &round{nudges: head.Nudges}
	current.heldNotifier, err = holdNotifier(ctx, r.store, listing)
	if err != nil {
		return nil, err
	}
	current.pausedUntil = current.PausedUntil(r.store.Now())
	if toRecord || current.pausedUntil.IsZero() {
		current.waiting, err = r.outbox.Deliveries(ctx, uid, current.PageSize())
	}
	return current, err
}

// record commits results, again if another writer gets in first. current is nil if the notifier must be read anew.
func (r *rounds) record(ctx context.Context, uid string, current *round, results []notifier.Result) error {
	err := untilNoConflict(ctx, func() (err error) {
		settling := current
		current = nil
		if settling == nil {
			settling, err = r.read(ctx, uid, true)
			if err != nil {
				return err
			}
			results = slices.DeleteFunc(results, settling.hasRecorded)
		}
		now := r.store.Now()
		mayHaveMore := len(settling.waiting) == settling.PageSize()
		settled := settling.Settle(now, events.ActorController, results)
		var wakeAt time.Time
		if mayHaveMore || len(settled.Over) != len(settling.waiting) {
			wakeAt = cmp.Or(settling.PausedUntil(now), now)
		}
		return r.commit(ctx, settling, settled, wakeAt)
	})
	if err != nil && !errors.Is(err, ErrNotFound) {
		r.unrecorded.Store(uid, results)
	}
	return err
}

// hasRecorded reports a result that a commit with an unknown outcome, or another replica, has dealt with.
func (r *round) hasRecorded(result notifier.Result) bool {
	return !slices.ContainsFunc(r.waiting, func(waiting notifier.Delivery) bool { return waiting.ID == result.Of[0].ID })
}

func (r *rounds) commit(ctx context.Context, current *round, settled notifier.Settlement, wakeAt time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	change := current.change(settled.Records, wakeAt)
	change.Nudges, change.Settled = current.nudges, settled.Over
	return r.committer.commit(ctx, change)
}
