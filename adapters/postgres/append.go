package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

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

// pendingAppend is a change that waits for a shared commit.
type pendingAppend struct {
	row  changeRow
	done chan error
}

// Append commits the changes. A single change shares its commit with whatever other streams are
// appending at the time; several have a transaction to themselves.
func (s *Store) Append(ctx context.Context, changes ...controller.Change) error {
	rows := make([]changeRow, len(changes))
	for i, change := range changes {
		err := s.levels.Admit(change.Records)
		if err != nil {
			return err
		}
		if rows[i], err = encodeChange(change); err != nil {
			return err
		}
	}
	if len(rows) != 1 {
		return s.appendAll(ctx, rows)
	}
	pending := &pendingAppend{row: rows[0], done: make(chan error, 1)}
	select {
	case s.appends <- pending:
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

func (s *Store) appendAll(ctx context.Context, rows []changeRow) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		accepted, err := s.send(ctx, tx, rows)
		for _, row := range rows {
			if err == nil {
				err = row.verdict(accepted)
			}
		}
		return err
	})
}

// commitBatches makes each batch of what has gathered since the last. A second committer would only make them smaller.
func (s *Store) commitBatches(ctx context.Context) {
	var carried *pendingAppend
	for {
		if carried == nil {
			select {
			case carried = <-s.appends:
			case <-ctx.Done():
				return
			}
		}
		var batch []*pendingAppend
		batch, carried = s.gather(carried)
		next := time.Now().Add(paceAfter(batch))
		s.commit(ctx, batch)
		if len(s.appends) < enoughStreams {
			time.Sleep(time.Until(next))
		}
	}
}

// paceAfter spaces commits out while several steps are moving at once: a commit costs several times what a change in it does.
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
func (s *Store) gather(first *pendingAppend) (batch []*pendingAppend, leftOver *pendingAppend) {
	batch = []*pendingAppend{first}
	for size := first.row.size; len(batch) < maxBatchStreams && size < maxBatchBytes; {
		select {
		case next := <-s.appends:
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

func (s *Store) commit(running context.Context, batch []*pendingAppend) {
	ctx, cancel := context.WithTimeout(running, commitTimeout)
	defer cancel()
	rows := make([]changeRow, len(batch))
	for i, pending := range batch {
		rows[i] = pending.row
	}
	accepted, err := s.send(ctx, s.reserved, rows)
	// An ERROR rolled the whole batch back, and may be the fault of one change alone.
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	for _, pending := range batch {
		switch {
		case refused && refusal.SeverityUnlocalized == "ERROR" && len(batch) > 1:
			s.commit(running, []*pendingAppend{pending})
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

var planQuery, lockQuery, appendQuery, nudgeQuery = query("plan"), query("lock"), query("append"), query("nudge")

// send is one round trip and, outside a transaction, one implicit commit.
func (s *Store) send(ctx context.Context, to batchSender, rows []changeRow) (accepted []string, err error) {
	var locked, nudged []string
	for _, row := range rows {
		if row.Expected > 0 {
			locked = append(locked, row.Stream.UID)
		}
		locked, nudged = append(locked, row.Nudge...), append(nudged, row.Nudge...)
	}
	batch := &pgx.Batch{}
	batch.Queue(planQuery, s.levels.Format.Level)
	if len(locked) > 1 {
		batch.Queue(lockQuery, locked)
	}
	batch.Queue(appendQuery, columnsOf(rows)...).Query(func(result pgx.Rows) error {
		accepted, err = pgx.CollectRows(result, pgx.RowTo[string])
		return err
	})
	if len(nudged) > 0 {
		batch.Queue(nudgeQuery, nudged, s.Now())
	}
	err = to.SendBatch(ctx, batch).Close()
	return accepted, asOutdated(err)
}
