package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// maxAuditBytes ends a page of large events early.
const maxAuditBytes = 4 << 20

var horizonQuery, periodQuery = query("horizon"), query("period")

// auditSearch is a query with the stretch of the feed that it reads.
type auditSearch struct {
	projections.AuditQuery
	after       projections.AuditPlace
	first, last int64
}

// Audit gives a page of at most q.Limit events, which must be positive. An event shows once every transaction that
// began writing before its own has ended, so that none can turn up behind a cursor.
func (s *Store) Audit(ctx context.Context, q projections.AuditQuery) (projections.AuditPage, error) {
	page := projections.AuditPage{Events: []projections.AuditEntry{}, Cursor: q.After}
	after, err := q.After.Place()
	if err != nil {
		return page, err
	}
	horizons, err := search(ctx, s, newFilter(horizonQuery), pgx.RowTo[int64])
	if err != nil {
		return page, err
	}
	horizon := projections.AuditPlace{Position: horizons[0]}
	if horizon.Position < after.Position || horizon == after {
		return page, nil
	}
	a := auditSearch{AuditQuery: q, after: after, last: horizon.Position}
	if err := s.narrowToPeriod(ctx, &a); err != nil {
		return page, err
	}
	if err := s.searchRows(ctx, a.filter(), func(rows pgx.Rows) error { return readAudit(rows, q.Limit, &page) }); err != nil {
		return page, err
	}
	if !page.More {
		page.Cursor = horizon.Cursor()
	}
	return page, nil
}

func (s *Store) narrowToPeriod(ctx context.Context, a *auditSearch) error {
	if a.Until.IsZero() && (a.Since.IsZero() || a.After != "") {
		return nil // A cursor of the same query is past the start already.
	}
	return s.searchRows(ctx, newFilter(periodQuery, nullIfZero(a.Since), nullIfZero(a.Until)), func(rows pgx.Rows) error {
		var last int64
		_, err := pgx.ForEachRow(rows, []any{&a.first, &last}, func() error { return nil })
		a.last = min(a.last, last)
		return err
	})
}

func readAudit(rows pgx.Rows, limit int, page *projections.AuditPage) error {
	for size := 0; rows.Next(); {
		if page.More = len(page.Events) == limit || size > maxAuditBytes; page.More {
			return nil
		}
		var e projections.AuditEntry
		var position int64
		var payload pgtype.Text
		if err := rows.Scan(&position, &e.UID, &e.Kind, &e.Namespace, &e.Name, &e.Version, &e.Time, &e.Actor, &e.Type, &e.Schema, &payload, &e.Hash); err != nil {
			return err
		}
		e.Time, e.Data, size = e.Time.UTC(), fromStored(payload), size+len(payload.String)
		e.Cursor = projections.AuditPlace{Position: position, UID: e.UID, Version: e.Version}.Cursor()
		page.Events, page.Cursor = append(page.Events, e), e.Cursor
	}
	return rows.Err()
}

func (a auditSearch) filter() *filter {
	f := newFilter(`SELECT position, stream, kind, namespace, coalesce((SELECT name FROM streams WHERE uid = stream), ''),
		version, time, actor, type, schema_version, payload::text, encode(hash, 'hex') FROM (SELECT arms.* FROM`)
	if a.Name != "" {
		f.add("(SELECT stream AS uid FROM listings WHERE name = ? UNION ALL SELECT uid FROM streams WHERE kind = 'Purge' AND name = ?) AS named", a.Name, a.Name)
		f.add("CROSS JOIN LATERAL (SELECT * FROM events")
		a.addConditions(f)
		f.add("AND stream = named.uid ORDER BY version LIMIT ?) AS arms", a.Limit+1)
	} else {
		addUnion(f, a.arms(), func(arm auditSearch) {
			f.add("SELECT * FROM events")
			arm.addConditions(f)
			f.add("ORDER BY position, stream, version LIMIT ?", a.Limit+1)
		})
	}
	f.add("ORDER BY position, stream, version LIMIT ?) AS page ORDER BY position, stream, version", a.Limit+1)
	return f
}

// arms splits a query by type or kind, since an index gives one value's events in order, and not several's.
func (a auditSearch) arms() (arms []auditSearch) {
	arm := a
	switch {
	case len(a.Types) > 0:
		for _, name := range slices.Compact(slices.Sorted(slices.Values(a.Types))) {
			arm.Types = []string{name}
			arms = append(arms, arm)
		}
	case len(a.Kinds) > 0 && !slices.Contains(a.Kinds, events.KindWorkflow):
		for _, kind := range slices.Compact(slices.Sorted(slices.Values(a.Kinds))) {
			arm.Kinds = []events.Kind{kind}
			arms = append(arms, arm)
		}
	default:
		arms = append(arms, a)
	}
	return arms
}

func (a auditSearch) addConditions(f *filter) {
	from := a.after.Position
	if a.after.UID == "" {
		from++
	}
	f.add("WHERE position BETWEEN ? AND ?", max(from, a.first), a.last)
	f.addIf(a.after.UID != "", "AND (position > ? OR (stream, version) > (?::uuid, ?::integer))", a.after.Position, a.after.UID, a.after.Version)
	f.addIf(a.Namespace != "", "AND namespace = ?", a.Namespace)
	f.addIf(a.Actor != "", "AND actor = ?", a.Actor)
	addOneOf(f, "kind", a.Kinds)
	addOneOf(f, "type", a.Types)
	f.addIf(!a.Since.IsZero(), "AND time >= ?", a.Since)
	f.addIf(!a.Until.IsZero(), "AND time < ?", a.Until)
}
