package postgres

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/domain/retention"
	"github.com/wakeline/wakeline/events"
)

// A span ends at either of these, so that a scan's memory does not grow with the database.
const (
	spanStreams = 500
	spanEvents  = 10_000
)

// Progress hears, from one goroutine at a time, how many streams are done of about how many.
type Progress func(done, total int)

// scanner reads all that the tables hold, stream by stream.
type scanner struct{ pool *pgxpool.Pool }

// span is a range of UIDs, with both its ends.
type span struct{ First, Last string }

// scan hands spans that cover all UIDs to visit, from several goroutines, so rows that have lost their stream turn up
// too. visit says how many streams its span had, and scan how many there were.
func (s scanner) scan(
	ctx context.Context, progress Progress, visit func(context.Context, span) (int, error),
) (done int, _ error) {
	total, err := on(s.pool).CountStreams(ctx)
	if err != nil {
		return 0, err
	}
	var counting sync.Mutex
	workers, working := errgroup.WithContext(ctx)
	workers.SetLimit(max(1, min(runtime.GOMAXPROCS(0)+1, int(s.pool.Config().MaxConns)-1)))
	err = s.eachSpan(working, func(next span) {
		workers.Go(func() error {
			streams, err := visit(working, next)
			counting.Lock()
			defer counting.Unlock()
			done += streams
			if err == nil && progress != nil {
				progress(done, max(done, int(total)))
			}
			return err
		})
	})
	if failure := workers.Wait(); failure != nil {
		return done, failure
	}
	return done, err
}

func (s scanner) eachSpan(ctx context.Context, use func(span)) error {
	for first := uuid.Nil; ; {
		heads, err := on(s.pool).StreamsAfter(ctx, queries.StreamsAfterParams{After: first.String(), AtMost: spanStreams})
		if err != nil {
			return err
		}
		size, next := 0, uuid.Max
		for i, head := range heads {
			size += head.Version
			if size > spanEvents || i == spanStreams-1 {
				next = uuid.MustParse(head.UID)
				break
			}
		}
		if next == uuid.Max {
			use(span{first.String(), next.String()})
			return nil
		}
		use(span{first.String(), before(next).String()})
		first = next
	}
}

// before gives the UID that is one less.
func before(uid uuid.UUID) uuid.UUID {
	for i := len(uid) - 1; i >= 0; i-- {
		uid[i]--
		if uid[i] != 0xff {
			break
		}
	}
	return uid
}

// read lets use read a span in one snapshot, which takes no locks and holds back neither appends nor the audit feed.
func (s scanner) read(ctx context.Context, within span, use func(*spanReader) error) error {
	snapshot := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	return pgx.BeginTxFunc(ctx, s.pool, snapshot, func(tx pgx.Tx) error {
		reader := &spanReader{tx: tx, events: eventsOf(within), streams: map[string]*storedStream{}}
		if err := reader.readHeads(ctx, within); err != nil {
			return err
		}
		return use(reader)
	})
}

// spanReader gathers the rows of the tables by stream. It keeps no event, only what each stream's come to.
type spanReader struct {
	tx      pgx.Tx
	events  *eventCursor
	streams map[string]*storedStream
	// usageIsPartial is set from an upgrade until a rebuild.
	usageIsPartial bool
}

// readHeads reads all but the events.
func (r *spanReader) readHeads(ctx context.Context, within span) error {
	q := on(r.tx)
	if err := q.PlanSearch(ctx); err != nil {
		return err
	}
	streams, err := q.ScanStreams(ctx, queries.ScanStreamsParams(within))
	if err != nil {
		return err
	}
	var trimmable []string
	for _, row := range streams {
		if slices.Contains(retention.TrimmedKinds, events.Kind(row.Kind)) {
			trimmable = append(trimmable, row.UID)
		}
	}
	trims, err := lastTrims(ctx, q, trimmable...)
	if err != nil {
		return err
	}
	for _, row := range streams {
		stored := newStoredStream(streamOf(row.UID, row.Kind, row.Namespace, row.Name), trims[row.UID])
		stored.version, stored.live = row.Version, row.Live
		r.streams[row.UID] = stored
	}

	listings, err := q.ScanListings(ctx, queries.ScanListingsParams(within))
	if err != nil {
		return err
	}
	for _, row := range listings {
		listing := listingOf(queries.GetListingRow{
			Stream: row.Stream, Kind: row.Kind, Namespace: row.Namespace, Name: row.Name, Version: row.Version,
			Live: row.Live, Labels: row.Labels, Phase: row.Phase, CreatedAt: row.CreatedAt, FinishedAt: row.FinishedAt,
			Status: row.Status, Manifest: row.Manifest,
		})
		listing.Checkpoint = fromStored(row.Checkpoint)
		r.at(row.Stream).setListing(&listing, row.Labelled)
	}
	return r.readSpending(ctx, within)
}

// readPage folds some more events. It shows each to inspect first, unless that is nil.
func (r *spanReader) readPage(ctx context.Context, inspect func(*storedStream, events.Record)) error {
	return r.events.readPage(ctx, r.tx, func(row *queries.ScanEventsRow) bool {
		stored := r.at(row.Stream)
		stored.cross(row.Version)
		stored.chain.add(row)
		if !stored.isFolded() {
			return true
		}
		record := recordOf(row)
		if inspect != nil {
			inspect(stored, record)
		}
		stored.fold(record)
		return true
	})
}

func (r *spanReader) at(uid string) *storedStream {
	if r.streams[uid] == nil {
		r.streams[uid] = newStoredStream(events.Stream{UID: uid}, events.HistoryTrimmed{})
	}
	return r.streams[uid]
}

func (r *spanReader) inOrder() []*storedStream {
	streams := make([]*storedStream, 0, len(r.streams))
	for _, uid := range slices.Sorted(maps.Keys(r.streams)) {
		streams = append(streams, r.streams[uid])
	}
	return streams
}

// eventCursor reads a span's events in order, and holds one at a time. It reads them in pages so that no statement
// runs for long.
type eventCursor struct {
	next queries.ScanEventsParams
	done bool
}

func eventsOf(within span) *eventCursor {
	return &eventCursor{next: queries.ScanEventsParams{AfterStream: within.First, Last: within.Last, AtMost: spanEvents}}
}

// readPage hands events to use. Once that returns false, the cursor is done.
func (c *eventCursor) readPage(ctx context.Context, tx pgx.Tx, use func(*queries.ScanEventsRow) bool) error {
	rows, err := namingErrors{tx}.Query(ctx, queries.ScanEvents,
		c.next.AfterStream, c.next.AfterVersion, c.next.Last, c.next.AtMost)
	if err != nil {
		return err
	}
	defer rows.Close()
	count := 0
	for !c.done && rows.Next() {
		row, err := pgx.RowToAddrOfStructByPos[queries.ScanEventsRow](rows)
		if err != nil {
			return err
		}
		c.next.AfterStream, c.next.AfterVersion = row.Stream, row.Version
		c.done = !use(row)
		count++
	}
	c.done = c.done || count < c.next.AtMost
	return rows.Err()
}

func recordOf(row *queries.ScanEventsRow) events.Record {
	event := events.Decode(events.Encoded{Type: row.Type, Schema: row.PayloadSchema, Payload: fromStored(row.Payload)})
	return events.Record{Version: row.Version, Time: zeroIfNull(row.Time), Actor: row.Actor, Event: event}
}
