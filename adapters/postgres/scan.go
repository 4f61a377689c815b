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
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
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

// storedStream is all that the tables hold under one UID, at one moment.
type storedStream struct {
	// stream has only the UID, and version is 0, if streams has no row.
	stream  events.Stream
	version int
	live    bool
	events  []queries.ScanEventsRow
	// listing is nil if there is none. labelled says that listing_labels has its labels.
	listing  *projections.Listing
	labelled bool
}

// scan hands every stream to visit, a span at a time, from several goroutines, and says how many there were. The
// spans cover all UIDs, so rows that have lost their stream turn up too.
func (s scanner) scan(
	ctx context.Context, progress Progress, visit func(context.Context, []*storedStream) error,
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
			streams, err := s.readSpan(working, next)
			if err != nil {
				return err
			}
			err = visit(working, streams)
			counting.Lock()
			defer counting.Unlock()
			done += len(streams)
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

// readSpan reads in one snapshot, which takes no locks and holds back neither appends nor the audit feed.
func (s scanner) readSpan(ctx context.Context, within span) ([]*storedStream, error) {
	found := spanReader{}
	snapshot := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	err := pgx.BeginTxFunc(ctx, s.pool, snapshot, func(tx pgx.Tx) error { return found.read(ctx, on(tx), within) })
	if err != nil {
		return nil, err
	}
	streams := make([]*storedStream, 0, len(found))
	for _, uid := range slices.Sorted(maps.Keys(found)) {
		streams = append(streams, found[uid])
	}
	return streams, nil
}

// spanReader gathers the rows of three tables by stream.
type spanReader map[string]*storedStream

func (r spanReader) read(ctx context.Context, q *queries.Queries, within span) error {
	if err := q.PlanSearch(ctx); err != nil {
		return err
	}
	streams, err := q.ScanStreams(ctx, queries.ScanStreamsParams(within))
	if err != nil {
		return err
	}
	for _, row := range streams {
		stream := streamOf(row.UID, row.Kind, row.Namespace, row.Name)
		r[row.UID] = &storedStream{stream: stream, version: row.Version, live: row.Live}
	}

	history, err := q.ScanEvents(ctx, queries.ScanEventsParams(within))
	if err != nil {
		return err
	}
	for first, i := 0, 1; i <= len(history); i++ {
		if i == len(history) || history[i].Stream != history[first].Stream {
			r.at(history[first].Stream).events, first = history[first:i], i
		}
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
		stored := r.at(row.Stream)
		stored.listing, stored.labelled = &listing, row.Labelled
	}
	return nil
}

func (r spanReader) at(uid string) *storedStream {
	if r[uid] == nil {
		r[uid] = &storedStream{stream: events.Stream{UID: uid}}
	}
	return r[uid]
}

// whole reports whether the stream has all of its events, and no more.
func (s *storedStream) whole() bool {
	return s.version > 0 && len(s.events) == s.version && s.events[s.version-1].Version == s.version
}

func (s *storedStream) history() []events.Record {
	return column(s.events, func(row *queries.ScanEventsRow) events.Record {
		event := events.Decode(events.Encoded{Type: row.Type, Schema: row.PayloadSchema, Payload: fromStored(row.Payload)})
		return events.Record{Version: row.Version, Time: zeroIfNull(row.Time), Actor: row.Actor, Event: event}
	})
}
