package postgres

import (
	"context"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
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
	outcome.Streams, err = in.scanner.scan(ctx, progress, func(ctx context.Context, within span) (int, error) {
		part, err := in.rebuildSpan(ctx, within)
		counting.Lock()
		defer counting.Unlock()
		outcome.Changed, outcome.Damaged = outcome.Changed+part.Changed, outcome.Damaged+part.Damaged
		return part.Streams, err
	})
	if err != nil {
		return outcome, err
	}
	return outcome, on(in.pool).CompleteUsage(ctx)
}

// relisting is a listing to be written, with the fold that it is of.
type relisting struct {
	projections.Listing
	source *storedStream
}

func (in *Integrity) rebuildSpan(ctx context.Context, within span) (outcome Rebuilt, _ error) {
	var streams []*storedStream
	err := in.scanner.read(ctx, within, func(reader *spanReader) error {
		for !reader.events.done {
			if err := reader.readPage(ctx, nil); err != nil {
				return err
			}
		}
		streams = reader.inOrder()
		return nil
	})
	if err != nil {
		return outcome, err
	}
	var stale []relisting
	for _, stored := range streams {
		switch {
		case stored.stream.Kind == events.KindPurge:
		case !stored.whole():
			outcome.Damaged++ // Even a listing without any history stays: it is all that shows the loss.
		default:
			rebuilt, err := stored.rebuilt()
			if err != nil {
				outcome.Damaged++
			} else if len(stored.disagreements(rebuilt)) > 0 {
				stale = append(stale, relisting{rebuilt, stored})
			}
		}
	}
	outcome.Streams, outcome.Changed = len(streams), len(stale)
	for len(stale) > 0 {
		overtaken, err := in.relist(ctx, stale)
		if err != nil {
			return outcome, err
		}
		stale, err = in.catchUp(ctx, overtaken)
		if err != nil {
			return outcome, err
		}
	}
	return outcome, nil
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
		if err := replaceSpending(ctx, tx, stale, written); err != nil {
			return err
		}
		return q.Relabel(ctx, written)
	})
	return slices.DeleteFunc(stale, func(r relisting) bool { return slices.Contains(written, r.Stream.UID) }), err
}

// catchUp reads what has been appended since, and leaves out the streams that have been purged.
func (in *Integrity) catchUp(ctx context.Context, overtaken []relisting) (current []relisting, _ error) {
	for _, r := range overtaken {
		if err := controller.CatchUp(ctx, in.histories, r.Stream.UID, r.Version, r.source.fold); err != nil {
			return nil, err
		}
		later, err := r.source.rebuilt()
		if err != nil {
			return nil, err
		}
		if later.Version > r.Version {
			current = append(current, relisting{later, r.source})
		}
	}
	return current, nil
}
