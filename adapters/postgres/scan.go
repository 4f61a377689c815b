package postgres

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sync/errgroup"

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

// span is a range of UIDs, with both its ends.
type span struct{ first, last string }

// storedStream is all that the tables hold under one UID, at one moment.
type storedStream struct {
	// stream has only the UID, and version is 0, if streams has no row.
	stream  events.Stream
	version int
	live    bool
	events  []storedEvent
	// listing is nil if there is none. labelled says that listing_labels has its labels.
	listing  *projections.Listing
	labelled bool
}

type storedEvent struct {
	events.Record
	encoded   events.Encoded
	payload   pgtype.Text
	kind      events.Kind
	namespace string
	position  int64
	hash      []byte
}

// scan hands every stream to visit, a span at a time, from several goroutines, and says how many there were. The
// spans cover all UIDs, so rows that have lost their stream turn up too.
func (s *Store) scan(ctx context.Context, progress Progress, visit func(context.Context, []*storedStream) error) (done int, err error) {
	var total int
	if err := s.pool.QueryRow(ctx, "SELECT count(*) FROM streams").Scan(&total); err != nil {
		return 0, err
	}
	var counting sync.Mutex
	workers, working := errgroup.WithContext(ctx)
	workers.SetLimit(max(1, min(runtime.GOMAXPROCS(0)+1, int(s.pool.Config().MaxConns)-1)))
	err = s.eachSpan(working, func(next span) {
		workers.Go(func() error {
			streams, err := s.readSpan(working, next)
			if err == nil {
				err = visit(working, streams)
			}
			counting.Lock()
			defer counting.Unlock()
			if done += len(streams); err == nil && progress != nil {
				progress(done, max(done, total))
			}
			return err
		})
	})
	if failure := workers.Wait(); failure != nil {
		return done, failure
	}
	return done, err
}

func (s *Store) eachSpan(ctx context.Context, use func(span)) error {
	for first := uuid.Nil; ; {
		rows, _ := s.pool.Query(ctx, "SELECT uid, version FROM streams WHERE uid > $1 ORDER BY uid LIMIT $2", first, spanStreams)
		heads, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
			UID     uuid.UUID
			Version int
		}])
		if err != nil {
			return err
		}
		size, next := 0, uuid.Max
		for i, head := range heads {
			if size += head.Version; size > spanEvents || i == spanStreams-1 {
				next = head.UID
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
		if uid[i]--; uid[i] != 0xff {
			break
		}
	}
	return uid
}

var scanListingsQuery = query("scan_listings")

// spanReader gathers the rows of three tables by stream.
type spanReader map[string]*storedStream

// readSpan reads in one snapshot, which takes no locks and holds back neither appends nor the audit feed.
func (s *Store) readSpan(ctx context.Context, within span) ([]*storedStream, error) {
	found, batch := spanReader{}, &pgx.Batch{}
	batch.Queue(searchQuery)
	batch.Queue("SELECT uid, kind, namespace, name, version, live FROM streams WHERE uid BETWEEN $1 AND $2", within.first, within.last).
		Query(found.readStreams)
	batch.Queue(`SELECT stream, version, time, actor, type, payload_schema, payload::text, kind, namespace, position, hash
		FROM events WHERE stream BETWEEN $1 AND $2 ORDER BY stream, version`, within.first, within.last).Query(found.readEvents)
	batch.Queue(scanListingsQuery, within.first, within.last).Query(found.readListings)
	err := pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		return tx.SendBatch(ctx, batch).Close()
	})
	streams := make([]*storedStream, 0, len(found))
	for _, uid := range slices.Sorted(maps.Keys(found)) {
		streams = append(streams, found[uid])
	}
	return streams, err
}

func (r spanReader) at(uid string) *storedStream {
	if r[uid] == nil {
		r[uid] = &storedStream{stream: events.Stream{UID: uid}}
	}
	return r[uid]
}

func (r spanReader) readStreams(rows pgx.Rows) error {
	var row storedStream
	_, err := pgx.ForEachRow(rows, []any{&row.stream.UID, &row.stream.Kind, &row.stream.Namespace, &row.stream.Name, &row.version, &row.live}, func() error {
		*r.at(row.stream.UID) = row
		return nil
	})
	return err
}

func (r spanReader) readEvents(rows pgx.Rows) error {
	var uid, currentUID pgtype.UUID
	var current *storedStream
	var e storedEvent
	var kind string
	columns := []any{&uid, &e.Version, &e.Time, &e.Actor, &e.encoded.Type, &e.encoded.Schema, &e.payload, &kind, &e.namespace, &e.position, &e.hash}
	_, err := pgx.ForEachRow(rows, columns, func() error {
		if uid != currentUID {
			currentUID, current = uid, r.at(uid.String())
		}
		e.Time, e.kind = e.Time.UTC(), events.Kind(kind)
		current.events = append(current.events, e)
		return nil
	})
	return err
}

func (r spanReader) readListings(rows pgx.Rows) error {
	for rows.Next() {
		var checkpoint pgtype.Text
		var labelled bool
		listing, err := scanListingAnd(rows, &checkpoint, &labelled)
		if err != nil {
			return err
		}
		stored := r.at(listing.Stream.UID)
		listing.Checkpoint = fromStored(checkpoint)
		stored.listing, stored.labelled = &listing, labelled
	}
	return rows.Err()
}

// whole reports whether the stream has all of its events, and no more.
func (s *storedStream) whole() bool {
	return s.version > 0 && len(s.events) == s.version && s.events[s.version-1].Version == s.version
}

func (s *storedStream) history() []events.Record {
	return column(s.events, func(e *storedEvent) events.Record {
		record, encoded := e.Record, e.encoded
		encoded.Payload = fromStored(e.payload)
		record.Event = events.Decode(encoded)
		return record
	})
}
