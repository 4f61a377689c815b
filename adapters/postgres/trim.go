package postgres

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/retention"
	"github.com/wakeline/wakeline/events"
)

// A transaction removes at most this much, since the stream's appends and the audit feed wait for it.
const (
	trimEvents = 5_000
	trimBytes  = 16 << 20
)

// Trimmer removes the old events of crons, locks and caches, and records that it did.
type Trimmer struct {
	pool     *pgxpool.Pool
	clock    *Clock
	appender *Appender
}

// TrimOlder trims every stream that is due by its namespace's age, and says how many events have gone. A stream that
// fails is left for a later call, and keeps no other. Several replicas may call it at once.
func (t *Trimmer) TrimOlder(ctx context.Context, ages retention.Ages) (removed int, failure error) {
	page := queries.TrimmableParams{
		After: uuid.Nil.String(), Types: retention.TrimmedTypes, AtMost: spanStreams,
		Kinds: column(retention.TrimmedKinds, func(kind *events.Kind) string { return string(*kind) }),
	}
	for {
		streams, err := on(searcher{t.pool}).Trimmable(ctx, page)
		if err != nil || len(streams) == 0 {
			return removed, errors.Join(failure, err)
		}
		for _, row := range streams {
			now, age := t.clock.Now(), ages.In(row.Namespace)
			if !row.Oldest.Valid || !retention.IsTrimDue(row.Oldest.Time, now, age) {
				continue
			}
			gone, err := t.trimStream(ctx, streamOf(row.UID, row.Kind, row.Namespace, row.Name), now.Add(-age), row.KeepFrom)
			removed += gone
			if err != nil && failure == nil {
				failure = fmt.Errorf("trim %s %s/%s: %w", row.Kind, row.Namespace, row.Name, err)
			}
		}
		page.After = streams[len(streams)-1].UID
	}
}

func (t *Trimmer) trimStream(
	ctx context.Context, stream events.Stream, before time.Time, keepFrom int,
) (removed int, _ error) {
	for {
		plan := &trimPlan{cut: retention.Cut{Before: before, KeepFrom: keepFrom}}
		err := pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) error {
			isOurs, err := on(tx).ClaimTrim(ctx, stream.UID)
			if err != nil || !isOurs {
				return err
			}
			err = plan.read(ctx, tx, stream)
			if err != nil || plan.cut.Removed == 0 {
				return err
			}
			return t.remove(ctx, tx, stream, plan.event())
		})
		if err != nil {
			return removed, err
		}
		removed += plan.cut.Removed
		if !plan.isFull() {
			return removed, nil
		}
	}
}

// remove records first: the database deletes no event that a trim does not account for.
func (t *Trimmer) remove(ctx context.Context, tx pgx.Tx, stream events.Stream, trim events.HistoryTrimmed) error {
	if err := t.appender.begin(ctx, tx); err != nil {
		return err
	}
	if err := t.record(ctx, tx, stream, trim); err != nil {
		return err
	}
	q := on(tx)
	checkpoint, err := q.Checkpoint(ctx, stream.UID)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	// One from among the removed events could no longer be verified.
	if checkpoint != nil && versionOfCheckpoint(checkpoint) <= trim.Through() {
		if err := q.ForgetCheckpoint(ctx, stream.UID); err != nil {
			return err
		}
	}
	return q.Trim(ctx, queries.TrimParams{
		UID:    stream.UID,
		Firsts: column(trim.Gaps, func(gap *events.Gap) int { return gap.First }),
		Lasts:  column(trim.Gaps, func(gap *events.Gap) int { return gap.Last }),
	})
}

// record appends the trim wherever the stream now ends, so that a busy one cannot keep it out.
func (t *Trimmer) record(ctx context.Context, tx pgx.Tx, stream events.Stream, trim events.HistoryTrimmed) error {
	encoded, err := events.Encode(trim)
	if err != nil {
		return err
	}
	version, err := on(tx).LockHead(ctx, stream.UID)
	if err != nil {
		return err
	}
	return on(tx).AppendTrim(ctx, queries.AppendTrimParams{
		UID: stream.UID, Version: version, At: timestamp(t.clock.Now()), Actor: events.ActorRetention,
		Type: encoded.Type, PayloadSchema: encoded.Schema, Payload: toStored(encoded.Payload).String,
	})
}

// trimPlan reads a history as far as one transaction is to trim it. It checks the chain as it goes, since a trim
// would otherwise wipe out the traces of damage.
type trimPlan struct {
	cut    retention.Cut
	stored *storedStream
	// unfolded are the events that stay, since the last that goes. The checkpoint is as of that one, which is of the time at.
	unfolded []events.Record
	at       time.Time
	bytes    int
}

func (p *trimPlan) read(ctx context.Context, tx pgx.Tx, stream events.Stream) error {
	if err := on(tx).PlanSearch(ctx); err != nil {
		return err
	}
	trims, err := lastTrims(ctx, on(tx), stream.UID)
	if err != nil {
		return err
	}
	p.stored = newStoredStream(stream, trims[stream.UID])
	for cursor := eventsOf(span{stream.UID, stream.UID}); !cursor.done; {
		if err := cursor.readPage(ctx, tx, p.add); err != nil {
			return err
		}
	}
	if fault := p.stored.chain.fault; fault != "" {
		return fmt.Errorf("%s; run `wakeline verify`", fault)
	}
	return p.stored.unfoldable
}

// add says whether to read on.
func (p *trimPlan) add(row *queries.ScanEventsRow) bool {
	if gap := p.stored.cross(row.Version); gap != nil {
		p.cut.PassGap(*gap)
	}
	before := p.stored.chain.hash
	p.stored.chain.add(row)
	record := recordOf(row)
	if unreadable, is := record.Event.(events.Unreadable); is {
		p.stored.unfoldable = fmt.Errorf("event %d (%s) cannot be read: %s", record.Version, unreadable.Type, unreadable.Cause)
	}
	switch {
	case p.stored.chain.fault != "" || p.stored.unfoldable != nil:
		return false
	case record.Version < p.stored.trim.Through():
		p.stored.fold(record)
		return true
	case !p.cut.Reaches(record):
		return false
	}
	p.unfolded = append(p.unfolded, record)
	isRemoved := p.cut.Pass(record, hex.EncodeToString(before), hex.EncodeToString(row.Hash))
	if isRemoved {
		for _, passed := range p.unfolded {
			p.stored.fold(passed)
		}
		p.unfolded, p.at, p.bytes = nil, record.Time, p.bytes+len(row.Payload)
	}
	return !p.isFull()
}

func (p *trimPlan) isFull() bool { return p.cut.Removed >= trimEvents || p.bytes >= trimBytes }

func (p *trimPlan) event() events.HistoryTrimmed {
	return events.HistoryTrimmed{Gaps: p.cut.Gaps(), Checkpoint: p.stored.folder.Checkpoint(p.at)}
}

// lastTrims has an entry for each of the streams that has been trimmed. One that cannot be read accounts for nothing.
func lastTrims(ctx context.Context, q *queries.Queries, uids ...string) (map[string]events.HistoryTrimmed, error) {
	if len(uids) == 0 {
		return nil, nil
	}
	rows, err := q.LastTrims(ctx, uids)
	trims := map[string]events.HistoryTrimmed{}
	for _, row := range rows {
		stored := events.Encoded{Type: events.Name(events.HistoryTrimmed{}), Schema: row.PayloadSchema, Payload: fromStored(row.Payload)}
		switch event := events.Decode(stored).(type) {
		case events.HistoryTrimmed:
			trims[row.UID] = event
		case events.Unreadable:
			if event.Newer {
				return nil, fmt.Errorf("the trim of stream %s cannot be read: %w", row.UID, events.ErrNewerFormat)
			}
		}
	}
	return trims, err
}

// withCheckpoint puts a trimmed stream's checkpoint into a page of its records that has a gap. A trim that came after
// the page was read does no harm: its checkpoint is in this page or, behind another gap, in a later one.
func (h *Histories) withCheckpoint(
	ctx context.Context, asked queries.EventsParams, page controller.Page,
) (controller.Page, error) {
	after, count := max(0, asked.After), len(page.Records)
	if count == 0 || page.Records[count-1].Version-after == count {
		return page, nil
	}
	trims, err := lastTrims(ctx, h.queries, asked.UID)
	if err != nil {
		return controller.Page{}, err
	}
	standIn := trims[asked.UID].StandIn()
	gap, _ := trims[asked.UID].GapAt(standIn.Version)
	hash, _ := hex.DecodeString(gap.Hash) // Without one, a tip vouches for nothing.
	standIn.Hash = events.Hash(hash)
	at, isThere := slices.BinarySearchFunc(page.Records, standIn.Version, func(record events.Record, version int) int {
		return cmp.Compare(record.Version, version)
	})
	switch {
	case standIn.Version <= after:
	case isThere:
		page.Records[at] = standIn
	case at == count:
		page.More = true
	default:
		page.Records = slices.Insert(page.Records, at, standIn)
	}
	if asked.AtMost > 0 && len(page.Records) >= asked.AtMost {
		page.Records, page.More = page.Records[:asked.AtMost], true
	}
	return page, nil
}
