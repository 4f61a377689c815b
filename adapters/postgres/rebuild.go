package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/projections/rebuild"
)

// Rebuilt is the outcome of a Rebuild.
type Rebuilt struct {
	// Changed counts the streams whose projections were not as their events say.
	Streams, Changed int
	// Damaged counts those whose history cannot be folded. Their projections are left as they were.
	Damaged int
}

// Rebuild makes every projection again from the events, and writes those that differ. It is safe beside a running
// service. progress may be nil.
func (in *Integrity) Rebuild(ctx context.Context, progress Progress) (outcome Rebuilt, err error) {
	// First, so that what it takes from under a concurrent append is put back below.
	if err := on(in.pool).DeleteStrayLabels(ctx); err != nil {
		return outcome, err
	}
	var counting sync.Mutex
	outcome.Streams, err = in.scanner.scan(ctx, progress, func(ctx context.Context, streams []*storedStream) error {
		changed, damaged, err := in.rebuildSpan(ctx, streams)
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

func (in *Integrity) rebuildSpan(ctx context.Context, streams []*storedStream) (changed, damaged int, err error) {
	var stale []relisting
	for _, stored := range streams {
		switch {
		case stored.stream.Kind == events.KindPurge:
		case !stored.whole():
			damaged++ // Even a listing without any history stays: it is all that shows the loss.
		default:
			history := stored.history()
			rebuilt, err := rebuildListing(stored.stream, history)
			if err != nil {
				damaged++
			} else if len(stored.disagreements(rebuilt, history)) > 0 {
				stale = append(stale, relisting{rebuilt, history})
			}
		}
	}
	changed = len(stale)
	for len(stale) > 0 {
		overtaken, err := in.relist(ctx, stale)
		if err != nil {
			return changed, damaged, err
		}
		stale, err = in.catchUp(ctx, overtaken)
		if err != nil {
			return changed, damaged, err
		}
	}
	return changed, damaged, nil
}

// relist writes listings, and gives those whose streams have moved on meanwhile.
func (in *Integrity) relist(ctx context.Context, stale []relisting) (overtaken []relisting, err error) {
	rows := column(stale, func(r *relisting) listingRow { return encodeListing(r.Listing) })
	listings := queries.RelistParams{
		UIDs:        column(stale, func(r *relisting) string { return r.Stream.UID }),
		Versions:    column(stale, func(r *relisting) int { return r.Version }),
		Live:        column(stale, func(r *relisting) bool { return r.Live }),
		Phases:      column(stale, func(r *relisting) string { return string(r.Phase) }),
		CreatedAt:   column(stale, func(r *relisting) pgtype.Timestamptz { return timestamp(r.CreatedAt) }),
		FinishedAt:  column(stale, func(r *relisting) pgtype.Timestamptz { return nullIfZero(r.FinishedAt) }),
		Labels:      column(rows, func(r *listingRow) string { return r.labels.String }),
		Statuses:    column(rows, func(r *listingRow) string { return r.status.String }),
		Manifests:   column(rows, func(r *listingRow) string { return r.manifest.String }),
		Checkpoints: column(rows, func(r *listingRow) string { return r.checkpoint.String }),
	}
	var written []string
	err = pgx.BeginFunc(ctx, in.pool, func(tx pgx.Tx) error {
		q := on(tx)
		if err := q.PlanSearch(ctx); err != nil {
			return err
		}
		written, err = q.Relist(ctx, listings)
		if err != nil {
			return err
		}
		return q.Relabel(ctx, written)
	})
	return slices.DeleteFunc(stale, func(r relisting) bool { return slices.Contains(written, r.Stream.UID) }), err
}

// catchUp reads what has been appended since, and leaves out the streams that have been purged.
func (in *Integrity) catchUp(ctx context.Context, overtaken []relisting) (current []relisting, _ error) {
	for _, r := range overtaken {
		later, err := in.histories.Events(ctx, r.Stream.UID, len(r.history), 0)
		if err != nil {
			return nil, err
		} else if len(later) == 0 {
			continue
		}
		r.history = append(r.history, later...)
		r.Listing, err = rebuildListing(r.Stream, r.history)
		if err != nil {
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
	return rebuild.Listing(stream, history), nil
}
