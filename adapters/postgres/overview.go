package postgres

import (
	"context"
	_ "embed"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// The namespace's condition is written into the text, so sqlc cannot take this one.
//
//go:embed sql/overview_buckets.sql
var bucketsQuery string

//go:embed sql/overview_failures.sql
var failuresQuery string

// Overview reads what the dashboard's first page shows.
type Overview struct{ search searcher }

// Buckets counts the workflows of a window. It costs an index entry for each of them, and nothing for those outside.
func (o *Overview) Buckets(ctx context.Context, w projections.Window) ([]projections.Bucket, error) {
	f := newFilter("OverviewBuckets", bucketsQuery, w.From, w.Step, w.Count)
	if w.Namespace != "" {
		inNamespace := strings.ReplaceAll(bucketsQuery, "/* namespace */", "AND namespace = $4")
		f = newFilter("OverviewBuckets", inNamespace, w.From, w.Step, w.Count, w.Namespace)
	}
	return collect(ctx, o.search, f, pgx.RowToStructByPos[projections.Bucket])
}

// FailedSteps gives, by a workflow's UID, the last of its steps to fail. It reads only the end of each history.
func (o *Overview) FailedSteps(ctx context.Context, uids []string) (map[string]projections.FailedStep, error) {
	steps := map[string]projections.FailedStep{}
	return steps, o.search.rows(ctx, newFilter("OverviewFailures", failuresQuery, uids), func(rows pgx.Rows) error {
		var uid string
		var step projections.FailedStep
		_, err := pgx.ForEachRow(rows, []any{&uid, &step.Node, &step.Message}, func() error { steps[uid] = step; return nil })
		return err
	})
}

// TroubledListings gives the live crons and locks that say that something is wrong.
func (o *Overview) TroubledListings(
	ctx context.Context, kind events.Kind, namespace string, limit int,
) ([]projections.Listing, error) {
	filter := newFilter("TroubledListings", selectListings, false)
	filter.add("WHERE kind = ? AND live AND coalesce(status -> 'trouble', status -> 'problem') IS NOT NULL", kind)
	filter.addIf(namespace != "", "AND namespace = ?", namespace)
	filter.add("LIMIT ?", limit)
	return collect(ctx, o.search, filter, scanListing)
}
