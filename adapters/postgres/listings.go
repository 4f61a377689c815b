package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var listingsQuery = query("listings")

// Find gives the listing of the live stream of that name, or else of the newest that had it.
func (s *Store) Find(ctx context.Context, kind events.Kind, namespace, name string, withManifest bool) (projections.Listing, error) {
	// The live one need not be the newest: an imported run keeps the time that Argo created it at.
	const which = `WHERE stream = coalesce(
		(SELECT uid FROM streams WHERE kind = $2 AND namespace = $3 AND name = $4 AND live),
		(SELECT stream FROM listings WHERE kind = $2 AND namespace = $3 AND name = $4 ORDER BY created_at DESC LIMIT 1))`
	return s.listing(ctx, which, withManifest, kind, namespace, name)
}

// Get gives the listing of a stream of any kind, live or not. The UID may be any text.
func (s *Store) Get(ctx context.Context, uid string, withManifest bool) (projections.Listing, error) {
	if !isUID(uid) {
		return projections.Listing{}, controller.ErrNotFound
	}
	return s.listing(ctx, "WHERE stream = $2", withManifest, uid)
}

func (s *Store) listing(ctx context.Context, which string, arguments ...any) (projections.Listing, error) {
	rows, _ := s.pool.Query(ctx, listingsQuery+which, arguments...)
	found, err := pgx.CollectOneRow(rows, scanListing)
	if errors.Is(err, pgx.ErrNoRows) {
		err = controller.ErrNotFound
	}
	return found, err
}

// List gives a page of listings, newest first.
func (s *Store) List(ctx context.Context, q projections.Query) (page []projections.Listing, err error) {
	err = s.findPage(ctx, q, func(addKeys func(*filter)) (int, error) {
		f := newFilter(listingsQuery, q.WithManifest)
		f.add("WHERE stream = ANY (ARRAY(SELECT stream FROM (")
		addKeys(f)
		f.add(") AS page)) ORDER BY created_at DESC, stream DESC")
		page, err = search(ctx, s, f, scanListing)
		return len(page), err
	})
	return page, err
}

// Count says how many listings a query selects after its cursor, whatever its limit. It stops counting at atMost.
func (s *Store) Count(ctx context.Context, q projections.Query, atMost int) (count int, err error) {
	if q.Limit = atMost; atMost <= 0 {
		return 0, nil
	}
	err = s.findPage(ctx, q, func(addKeys func(*filter)) (int, error) {
		count, err = s.count(ctx, addKeys)
		return count, err
	})
	return count, err
}

func (s *Store) count(ctx context.Context, addRows func(*filter)) (int, error) {
	f := newFilter("SELECT count(*) FROM (")
	addRows(f)
	f.add(") AS counted")
	counts, err := search(ctx, s, f, pgx.RowTo[int])
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

func scanListing(row pgx.CollectableRow) (projections.Listing, error) { return scanListingAnd(row) }

// scanListingAnd reads the columns of listings.sql, and then more.
func scanListingAnd(row pgx.CollectableRow, more ...any) (l projections.Listing, err error) {
	var createdAt, finishedAt pgtype.Timestamptz
	var status, manifest pgtype.Text
	err = row.Scan(append([]any{
		&l.Stream.UID, &l.Stream.Kind, &l.Stream.Namespace, &l.Stream.Name, &l.Version, &l.Live,
		&l.Labels, &l.Phase, &createdAt, &finishedAt, &status, &manifest,
	}, more...)...)
	l.CreatedAt, l.FinishedAt = zeroIfNull(createdAt), zeroIfNull(finishedAt)
	l.Status, l.Manifest = fromStored(status), fromStored(manifest)
	return l, err
}
