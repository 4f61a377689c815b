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
	pools  *pools
	clock  *Clock
	levels *controller.Levels

	waiting   chan *pendingAppend
	cancel    context.CancelFunc
	committer sync.WaitGroup
}

func newAppender(pools *pools, clock *Clock, levels *controller.Levels) *Appender {
	return &Appender{pools: pools, clock: clock, levels: levels, waiting: make(chan *pendingAppend, maxBatchStreams)}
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
}

// Append commits the changes. A single change shares its commit with whatever other streams are
// appending at the time; several have a transaction to themselves.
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
	if len(rows) != 1 {
		return a.appendAll(ctx, rows)
	}
	pending := &pendingAppend{row: rows[0], done: make(chan error, 1)}
	select {
	case a.waiting <- pending:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-pending.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *Appender) appendAll(ctx context.Context, rows []changeRow) error {
	return pgx.BeginFunc(ctx, a.pools.shared, func(tx pgx.Tx) error {
		accepted, err := a.send(ctx, tx, rows)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if err := row.verdict(accepted); err != nil {
				return err
			}
		}
		return nil
	})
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
// in it does.
func paceAfter(batch []*pendingAppend) time.Duration {
	steps := 0
	for _, pending := range batch {
		steps += max(1, len(pending.row.Records)/eventsPerStep)
	}
	if steps < fewSteps || len(batch) >= enoughStreams {
		return 0
	}
	return min(time.Duration(steps)*pacePerStep, slowestPace)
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
	accepted, err := a.send(ctx, a.pools.reserved, rows)
	// An ERROR rolled the whole batch back, and may be the fault of one change alone.
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	for _, pending := range batch {
		switch {
		case refused && refusal.SeverityUnlocalized == "ERROR" && len(batch) > 1:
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
	return asOutdated(on(tx).BeginAppend(ctx, int(a.levels.Format.Level)))
}

// send is one round trip and, outside a transaction, one implicit commit.
func (a *Appender) send(ctx context.Context, to batchSender, rows []changeRow) (accepted []string, err error) {
	var locked, nudged, nudgedBy []string
	for _, row := range rows {
		if row.Expected > 0 {
			locked = append(locked, row.Stream.UID)
		}
		locked, nudged = append(locked, row.Nudge...), append(nudged, row.Nudge...)
		nudgedBy = append(nudgedBy, slices.Repeat([]string{row.Stream.UID}, len(row.Nudge))...)
	}
	batch := &pgx.Batch{}
	batch.Queue(queries.BeginAppend, a.levels.Format.Level)
	if len(locked) > 1 {
		batch.Queue(queries.LockStreams, locked)
	}
	batch.Queue(queries.Append, columnsOf(rows)...).Query(func(result pgx.Rows) error {
		accepted, err = pgx.CollectRows(result, pgx.RowTo[string])
		return err
	})
	if len(nudged) > 0 {
		batch.Queue(queries.Nudge, a.clock.Now(), nudged, nudgedBy)
	}
	err = to.SendBatch(ctx, batch).Close()
	return accepted, asOutdated(inQuery(queries.Append, err))
}
