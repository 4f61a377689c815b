package postgres

import (
	"cmp"
	"context"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// selectListings starts a built query with the columns of queries.GetListingRow. $1 is the length of the longest
// manifest that is wanted.
const selectListings = `SELECT stream, kind, namespace, name, version, live, labels, phase, created_at, finished_at,
	status, CASE WHEN $1::integer = 0 THEN NULL WHEN octet_length(manifest::text) <= $1 THEN manifest END FROM listings`

// Listings reads the one row that each stream has, by name, by UID, or a page at a time.
type Listings struct {
	queries *queries.Queries
	search  searcher
}

// Find gives the listing of the live stream of that name, or else of the newest that had it.
func (l *Listings) Find(
	ctx context.Context, kind events.Kind, namespace, name string, withManifest bool,
) (projections.Listing, error) {
	row, err := l.queries.FindListing(ctx, queries.FindListingParams{
		Kind: string(kind), Namespace: namespace, Name: name, WithManifest: withManifest,
	})
	return listingOf(queries.GetListingRow(row)), orNotFound(err)
}

// Get gives the listing of a stream of any kind, live or not. The UID may be any text.
func (l *Listings) Get(ctx context.Context, uid string, withManifest bool) (projections.Listing, error) {
	if !isUID(uid) {
		return projections.Listing{}, controller.ErrNotFound
	}
	row, err := l.queries.GetListing(ctx, queries.GetListingParams{UID: uid, WithManifest: withManifest})
	return listingOf(row), orNotFound(err)
}

// List gives a page of listings, newest first.
func (l *Listings) List(ctx context.Context, q projections.Query) (page []projections.Listing, err error) {
	longestManifest := 0
	if q.WithManifest {
		longestManifest = cmp.Or(q.LongestManifest, math.MaxInt32)
	}
	err = l.findPage(ctx, q, func(addKeys func(*filter)) (int, error) {
		f := newFilter("ListListings", selectListings, longestManifest)
		f.add("WHERE stream = ANY (ARRAY(SELECT stream FROM (")
		addKeys(f)
		f.add(") AS page)) ORDER BY created_at DESC, stream DESC")
		page, err = collect(ctx, l.search, f, scanListing)
		return len(page), err
	})
	return page, err
}

// Count says how many listings a query selects after its cursor, whatever its limit. It stops counting at atMost.
func (l *Listings) Count(ctx context.Context, q projections.Query, atMost int) (count int, err error) {
	if atMost <= 0 {
		return 0, nil
	}
	q.Limit = atMost
	err = l.findPage(ctx, q, func(addKeys func(*filter)) (int, error) {
		count, err = l.count(ctx, addKeys)
		return count, err
	})
	return count, err
}

func (l *Listings) count(ctx context.Context, addRows func(*filter)) (int, error) {
	f := newFilter("CountListings", "SELECT count(*) FROM (")
	addRows(f)
	f.add(") AS counted")
	counts, err := collect(ctx, l.search, f, pgx.RowTo[int])
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// NamespacesInUse gives those that have had any object. Its cost follows their number alone.
func (l *Listings) NamespacesInUse(ctx context.Context, limit int) ([]string, error) {
	return l.queries.NamespacesInUse(ctx, limit)
}

// RunsNamedBetween gives the workflows, live or removed, whose names are in a range with both its ends.
func (l *Listings) RunsNamedBetween(ctx context.Context, namespace, first, last string, limit int) (runs []events.Run, _ error) {
	between := queries.RunsNamedBetweenParams{Namespace: namespace, First: first, Last: last, Most: limit}
	rows, err := on(l.search).RunsNamedBetween(ctx, between)
	for _, row := range rows {
		runs = append(runs, events.Run{Name: row.Name, UID: row.UID})
	}
	return runs, err
}

func scanListing(row pgx.CollectableRow) (projections.Listing, error) {
	scanned, err := pgx.RowToStructByPos[queries.GetListingRow](row)
	return listingOf(scanned), err
}

func listingOf(row queries.GetListingRow) projections.Listing {
	return projections.Listing{
		Stream:  streamOf(row.Stream, row.Kind, row.Namespace, row.Name),
		Version: row.Version, Live: row.Live, Labels: row.Labels, Phase: events.Phase(row.Phase),
		CreatedAt: zeroIfNull(row.CreatedAt), FinishedAt: zeroIfNull(row.FinishedAt),
		Status: fromStored(row.Status), Manifest: fromStored(row.Manifest),
	}
}
