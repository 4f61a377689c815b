package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var relistQuery, relabelQuery, strayLabelsQuery = query("relist"), query("relabel"), query("stray_labels")

// Rebuilt is the outcome of a Rebuild.
type Rebuilt struct {
	// Changed counts the streams whose projections were not as their events say.
	Streams, Changed int
	// Damaged counts those whose history cannot be folded. Their projections are left as they were.
	Damaged int
}

// Rebuild makes every projection again from the events, and writes those that differ. It is safe beside a running
// service. progress may be nil.
func (s *Store) Rebuild(ctx context.Context, progress Progress) (outcome Rebuilt, err error) {
	// First, so that what it takes from under a concurrent append is put back below.
	if _, err := s.pool.Exec(ctx, "DELETE "+strayLabelsQuery); err != nil {
		return outcome, err
	}
	var counting sync.Mutex
	outcome.Streams, err = s.scan(ctx, progress, func(ctx context.Context, streams []*storedStream) error {
		changed, damaged, err := s.rebuildSpan(ctx, streams)
		counting.Lock()
		defer counting.Unlock()
		outcome.Changed, outcome.Damaged = outcome.Changed+changed, outcome.Damaged+damaged
		return err
	})
	return outcome, err
}

// relisting is a listing to be written, with the history that it is of.
type relisting struct {
	projections.Listing
	history []events.Record
}

func (s *Store) rebuildSpan(ctx context.Context, streams []*storedStream) (changed, damaged int, err error) {
	var stale []relisting
	for _, stored := range streams {
		switch {
		case stored.stream.Kind == events.KindPurge:
		case !stored.whole():
			damaged++ // Even a listing without any history stays: it is all that shows the loss.
		default:
			history := stored.history()
			if rebuilt, err := rebuildListing(stored.stream, history); err != nil {
				damaged++
			} else if len(stored.disagreements(rebuilt, history)) > 0 {
				stale = append(stale, relisting{rebuilt, history})
			}
		}
	}
	for changed = len(stale); len(stale) > 0 && err == nil; {
		if stale, err = s.relist(ctx, stale); err == nil {
			stale, err = s.catchUp(ctx, stale)
		}
	}
	return changed, damaged, err
}

// relist writes listings, and gives those whose streams have moved on meanwhile.
func (s *Store) relist(ctx context.Context, stale []relisting) (overtaken []relisting, err error) {
	rows := column(stale, func(r *relisting) listingRow { return encodeListing(r.Listing) })
	uids := column(stale, func(r *relisting) string { return r.Stream.UID })
	var written []string
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, searchQuery); err != nil {
			return err
		}
		result, _ := tx.Query(ctx, relistQuery, uids,
			column(stale, func(r *relisting) int { return r.Version }),
			column(stale, func(r *relisting) bool { return r.Live }),
			column(rows, func(r *listingRow) pgtype.Text { return r.labels }),
			column(stale, func(r *relisting) string { return string(r.Phase) }),
			column(stale, func(r *relisting) time.Time { return r.CreatedAt }),
			column(stale, func(r *relisting) pgtype.Timestamptz { return nullIfZero(r.FinishedAt) }),
			column(rows, func(r *listingRow) pgtype.Text { return r.status }),
			column(rows, func(r *listingRow) pgtype.Text { return r.manifest }),
			column(rows, func(r *listingRow) pgtype.Text { return r.checkpoint }))
		if written, err = pgx.CollectRows(result, pgx.RowTo[string]); err == nil {
			_, err = tx.Exec(ctx, relabelQuery, written)
		}
		return err
	})
	return slices.DeleteFunc(stale, func(r relisting) bool { return slices.Contains(written, r.Stream.UID) }), err
}

// catchUp reads what has been appended since, and leaves out the streams that have been purged.
func (s *Store) catchUp(ctx context.Context, overtaken []relisting) (current []relisting, _ error) {
	for _, r := range overtaken {
		later, err := s.Events(ctx, r.Stream.UID, len(r.history), 0)
		if err != nil {
			return nil, err
		} else if len(later) == 0 {
			continue
		}
		r.history = append(r.history, later...)
		if r.Listing, err = rebuildListing(r.Stream, r.history); err != nil {
			return nil, err
		}
		current = append(current, r)
	}
	return current, nil
}

// rebuildListing survives a history that no release could have written.
func rebuildListing(stream events.Stream, history []events.Record) (listing projections.Listing, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its events cannot be folded: %v", cause)
		}
	}()
	if err := events.CheckKnown(history); err != nil {
		return listing, err
	}
	return projections.Rebuild(stream, history), nil
}
