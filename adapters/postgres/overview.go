package postgres

import (
	"cmp"
	"context"
	"math"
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

// LatestAudit is Audit from the other end: the latest event first, and then those before q.After. It is for a person to
// read, so it shows what has been committed at once. Its cursor is empty on the last page.
func (s *Store) LatestAudit(ctx context.Context, q projections.AuditQuery) (page projections.AuditPage, err error) {
	before, err := q.After.Place()
	if err != nil {
		return page, err
	}
	a := auditSearch{AuditQuery: q, last: cmp.Or(before.Position, math.MaxInt64)}
	a.After = ""
	if err := s.narrowToPeriod(ctx, &a); err != nil {
		return page, err
	}
	const latestFirst = "ORDER BY position DESC, stream DESC, version DESC"
	f := newFilter(`SELECT position, stream, kind, namespace, coalesce((SELECT name FROM streams WHERE uid = stream), ''),
		version, time, actor, type, schema_version, payload::text, '' FROM (SELECT arms.* FROM`)
	addArm := func(arm auditSearch) {
		f.add("SELECT * FROM events")
		arm.addConditions(f)
		f.addIf(before.UID != "", "AND (position < ? OR (stream, version) < (?::uuid, ?::integer))", before.Position, before.UID, before.Version)
		f.addIf(q.Name != "", "AND stream = named.uid ORDER BY version DESC")
		f.addIf(q.Name == "", latestFirst)
		f.add("LIMIT ?", q.Limit+1)
	}
	if q.Name != "" {
		f.add("(SELECT stream AS uid FROM listings WHERE name = ? UNION ALL SELECT uid FROM streams WHERE kind = 'Purge' AND name = ?) AS named, LATERAL (", q.Name, q.Name)
		addArm(a)
		f.add(") AS arms")
	} else {
		addUnion(f, a.arms(), addArm)
	}
	f.add(latestFirst+" LIMIT ?) AS page "+latestFirst, q.Limit+1)
	if err = s.searchRows(ctx, f, func(rows pgx.Rows) error { return readAudit(rows, q.Limit, &page) }); !page.More {
		page.Cursor = ""
	}
	return page, err
}
