package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var bucketsQuery, failuresQuery = query("overview_buckets"), query("overview_failures")

// Buckets counts the workflows of a window. It costs an index entry for each of them, and nothing for those outside.
func (s *Store) Buckets(ctx context.Context, w projections.Window) ([]projections.Bucket, error) {
	f := newFilter(bucketsQuery, w.From, w.Step, w.Count)
	if w.Namespace != "" {
		f = newFilter(strings.ReplaceAll(bucketsQuery, "/* namespace */", "AND namespace = $4"), w.From, w.Step, w.Count, w.Namespace)
	}
	return search(ctx, s, f, pgx.RowToStructByPos[projections.Bucket])
}

// FailedSteps gives, by a workflow's UID, the last of its steps to fail. It reads only the end of each history.
func (s *Store) FailedSteps(ctx context.Context, uids []string) (map[string]projections.FailedStep, error) {
	steps := map[string]projections.FailedStep{}
	return steps, s.searchRows(ctx, newFilter(failuresQuery, uids), func(rows pgx.Rows) error {
		var uid string
		var step projections.FailedStep
		_, err := pgx.ForEachRow(rows, []any{&uid, &step.Node, &step.Message}, func() error { steps[uid] = step; return nil })
		return err
	})
}

// TroubledListings gives the live crons and locks that say that something is wrong.
func (s *Store) TroubledListings(ctx context.Context, kind events.Kind, namespace string, limit int) ([]projections.Listing, error) {
	filter := newFilter(listingsQuery, false)
	filter.add("WHERE kind = ? AND live AND coalesce(status -> 'trouble', status -> 'problem') IS NOT NULL", kind)
	filter.addIf(namespace != "", "AND namespace = ?", namespace)
	filter.add("LIMIT ?", limit)
	return search(ctx, s, filter, scanListing)
}
