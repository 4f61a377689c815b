package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

const (
	maxBatchStreams = 256
	maxBatchBytes   = 16 << 20
	commitTimeout   = 30 * time.Second

	// Below fewSteps a batch is no sign of load, and from enoughStreams on a commit's own cost is spread thinly.
	eventsPerStep, fewSteps, enoughStreams = 3, 3, 32
	pacePerStep, slowestPace               = 2 * time.Millisecond, 10 * time.Millisecond
)

// Appender is the one writer of histories. Changes of many streams share a commit.
type Appender struct {
	pools     *pools
	clock     *Clock
	levels    *controller.Levels
	health    *Health
	witness   *controller.Witness
	contended contention

	waiting   chan *pendingAppend
	cancel    context.CancelFunc
	committer sync.WaitGroup
}

func newAppender(pools *pools, clock *Clock, levels *controller.Levels) *Appender {
	return &Appender{
		pools: pools, clock: clock, levels: levels, health: &Health{counts: map[Fault]int{}}, witness: &controller.Witness{},
		contended: newContention(), waiting: make(chan *pendingAppend, maxBatchStreams),
	}
}

func (a *Appender) start(ctx context.Context) {
	ctx, a.cancel = context.WithCancel(ctx)
	a.committer.Go(func() { a.commitBatches(ctx) })
}

func (a *Appender) stop() {
	a.cancel()
	a.committer.Wait()
}

// pendingAppend is a change that waits for a shared commit.
type pendingAppend struct {
	row  changeRow
	done chan error
	// accepted is the whole commit's, and is set before done.
	accepted []queries.AppendRow
}

// Append commits the changes. A single change shares its commit with whatever other streams are
// appending at the time; several have a transaction to themselves, and so has one that has heard notices.
func (a *Appender) Append(ctx context.Context, changes ...controller.Change) error {
	rows := make([]changeRow, len(changes))
	for i, change := range changes {
		err := a.levels.Admit(change.Records)
		if err != nil {
			return err
		}
		rows[i], err = encodeChange(change)
		if err != nil {
			return fmt.Errorf("encode a change of %s: %w", change.Stream.Name, err)
		}
	}
	accepted, err := a.appendRows(ctx, rows)
	a.health.noteWrite(err)
	if errors.Is(err, controller.ErrReadOnly) {
		a.pools.reset()
	}
	if err != nil {
		return err
	}
	for _, row := range rows {
		row.moveTip(accepted)
		link := row.among(accepted)
		a.witness.Saw(controller.Mark{Life: link.Life.Time.UnixMicro(), Position: link.Position})
	}
	return nil
}

// appendRows waits for a locked row in short tries, between which it holds no connection and no other row.
func (a *Appender) appendRows(ctx context.Context, rows []changeRow) ([]queries.AppendRow, error) {
	giveUpAt := time.Now().Add(lockPatience)
	if len(rows) == 1 && len(rows[0].Heard) == 0 && !a.contended.hasAll(rows) {
		accepted, err := a.appendShared(ctx, rows[0])
		if !errors.Is(err, controller.ErrLocked) {
			return accepted, err
		}
	}
	for {
		lockWait := ownLockWait
		if a.contended.hasAll(rows) {
			lockWait = knownLockWait
		}
		accepted, err := a.appendApart(ctx, rows, lockWait)
		wasLocked := errors.Is(err, controller.ErrLocked)
		a.contended.note(rows, wasLocked)
		if !wasLocked || !controller.HasPatience(ctx) || time.Now().After(giveUpAt) {
			return accepted, err
		}
		sleep(ctx, sharedLockWait)
	}
}

func (a *Appender) appendShared(ctx context.Context, row changeRow) ([]queries.AppendRow, error) {
	pending := &pendingAppend{row: row, done: make(chan error, 1)}
	select {
	case a.waiting <- pending:
	case <-ctx.Done():
		return nil, withFault(ctx.Err())
	}
	select {
	case err := <-pending.done:
		return pending.accepted, err
	case <-ctx.Done():
		return nil, withFault(ctx.Err())
	}
}

func (a *Appender) appendApart(
	ctx context.Context, rows []changeRow, lockWait time.Duration,
) (accepted []queries.AppendRow, err error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err = pgx.BeginFunc(ctx, a.pools.shared, func(tx pgx.Tx) error {
		accepted, err = a.sendWaiting(ctx, tx, rows, lockWait)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if err := row.verdict(accepted); err != nil {
				return err
			}
			if err := removeHeard(ctx, tx, row.Change); err != nil {
				return err
			}
		}
		return nil
	})
	return accepted, withFault(err)
}

// commitBatches makes each batch of what has gathered since the last. A second committer would only make them smaller.
func (a *Appender) commitBatches(ctx context.Context) {
	var carried *pendingAppend
	for {
		if carried == nil {
			select {
			case carried = <-a.waiting:
			case <-ctx.Done():
				return
			}
		}
		var batch []*pendingAppend
		batch, carried = a.gather(carried)
		next := time.Now().Add(paceAfter(batch))
		a.commit(ctx, batch)
		if len(a.waiting) < enoughStreams {
			time.Sleep(time.Until(next))
		}
	}
}

// paceAfter spaces commits out while several steps are moving at once: a commit costs several times what a change
// in it does. It does not while a worker is among them, which would stand idle for every pause.
func paceAfter(batch []*pendingAppend) time.Duration {
	steps := 0
	for _, pending := range batch {
		if slices.ContainsFunc(pending.row.Records, assignsWorker) {
			return 0
		}
		steps += max(1, len(pending.row.Records)/eventsPerStep)
	}
	if steps < fewSteps || len(batch) >= enoughStreams {
		return 0
	}
	return min(time.Duration(steps)*pacePerStep, slowestPace)
}

func assignsWorker(record events.Record) bool {
	_, does := record.Event.(events.WorkerAssigned)
	return does
}

// gather stops at a second change of the same stream, which one statement could not tell from the first.
func (a *Appender) gather(first *pendingAppend) (batch []*pendingAppend, leftOver *pendingAppend) {
	batch = []*pendingAppend{first}
	for size := first.row.size; len(batch) < maxBatchStreams && size < maxBatchBytes; {
		select {
		case next := <-a.waiting:
			if slices.ContainsFunc(batch, func(other *pendingAppend) bool { return other.row.uid == next.row.uid }) {
				return batch, next
			}
			batch, size = append(batch, next), size+next.row.size
		default:
			return batch, nil
		}
	}
	return batch, nil
}

func (a *Appender) commit(running context.Context, batch []*pendingAppend) {
	ctx, cancel := context.WithTimeout(running, commitTimeout)
	defer cancel()
	rows := make([]changeRow, len(batch))
	for i, pending := range batch {
		rows[i] = pending.row
	}
	a.health.noteCommitting(time.Now())
	accepted, err := a.sendWaiting(ctx, a.pools.reserved, rows, sharedLockWait)
	a.health.noteCommitting(time.Time{})
	// An ERROR rolled the whole batch back, and may be the fault of one change alone.
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	isSplit := refused && refusal.SeverityUnlocalized == "ERROR" && len(batch) > 1 && !errors.Is(err, controller.ErrLocked)
	for _, pending := range batch {
		pending.accepted = accepted
		switch {
		case isSplit:
			a.commit(running, []*pendingAppend{pending})
		case err != nil:
			pending.done <- err
		default:
			pending.done <- pending.row.verdict(accepted)
		}
	}
}

type batchSender interface {
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// begin starts a transaction that locks streams before it sends.
func (a *Appender) begin(ctx context.Context, tx pgx.Tx) error {
	return asOutdated(on(tx).BeginAppend(ctx, queries.BeginAppendParams{
		LockWait: lockPatience.String(), Reads: int(a.levels.Format.Level),
	}))
}

// send is for a transaction that has begun.
func (a *Appender) send(ctx context.Context, tx pgx.Tx, rows []changeRow) ([]queries.AppendRow, error) {
	return a.sendWaiting(ctx, tx, rows, lockPatience)
}

// sendWaiting is one round trip and, outside a transaction, one implicit commit.
func (a *Appender) sendWaiting(
	ctx context.Context, to batchSender, rows []changeRow, lockWait time.Duration,
) (accepted []queries.AppendRow, err error) {
	var locked, nudged, nudgedBy []string
	for _, row := range rows {
		if row.Expected > 0 {
			locked = append(locked, row.Stream.UID)
		}
		locked, nudged = append(locked, row.Nudge...), append(nudged, row.Nudge...)
		nudgedBy = append(nudgedBy, slices.Repeat([]string{row.Stream.UID}, len(row.Nudge))...)
	}
	batch := &pgx.Batch{}
	batch.Queue(queries.BeginAppend, lockWait.String(), a.levels.Format.Level)
	if len(locked) > 1 {
		batch.Queue(queries.LockStreams, locked)
	}
	batch.Queue(queries.Append, append(columnsOf(rows), a.clock.Now())...).Query(func(result pgx.Rows) error {
		accepted, err = pgx.CollectRows(result, pgx.RowToStructByPos[queries.AppendRow])
		return err
	})
	queueOutbox(batch, rows)
	queueSpending(batch, rows)
	if len(nudged) > 0 {
		batch.Queue(queries.Nudge, a.clock.Now(), nudged, nudgedBy)
	}
	err = to.SendBatch(ctx, batch).Close()
	return accepted, asOutdated(inQuery(queries.Append, err))
}
