package postgres

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var bucketsQuery, failuresQuery = query("overview_buckets"), query("overview_failures")

// within is a query for one namespace, or with none for all. The two are different texts, so that each has its own index.
func within(namespace, text string, arguments ...any) *filter {
	if namespace != "" {
		arguments = append(arguments, namespace)
		text = strings.ReplaceAll(text, "/* namespace */", "AND namespace = $"+strconv.Itoa(len(arguments)))
	}
	return newFilter(text, arguments...)
}

// Buckets counts the workflows of a window. It costs an index entry for each of them, and nothing for those outside.
func (s *Store) Buckets(ctx context.Context, w projections.Window) ([]projections.Bucket, error) {
	return search(ctx, s, within(w.Namespace, bucketsQuery, w.From, w.Step, w.Count), pgx.RowToStructByPos[projections.Bucket])
}

// Failures gives the latest of the failed workflows that were submitted since then.
func (s *Store) Failures(ctx context.Context, namespace string, since time.Time, limit int) ([]projections.Failure, error) {
	return search(ctx, s, within(namespace, failuresQuery, since, limit), func(row pgx.CollectableRow) (f projections.Failure, err error) {
		f.Stream.Kind = events.KindWorkflow
		err = row.Scan(&f.Stream.UID, &f.Stream.Namespace, &f.Stream.Name, &f.At, &f.Node, &f.Message)
		return f, err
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
