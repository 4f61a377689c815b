package postgres

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	// maxAuditBytes ends a page of large events early.
	maxAuditBytes = 4 << 20
	// heldAfter is longer than the service's own transactions hold the feed back.
	heldAfter = 3 * time.Second
)

// AuditFeed reads the events of all streams in one order.
type AuditFeed struct {
	search searcher
	clock  *Clock
}

// auditSearch is a query with the stretch of the feed that it reads.
type auditSearch struct {
	projections.AuditQuery
	// cursor is where the page before has ended, in the direction of reading.
	cursor      projections.AuditPlace
	first, last int64
	backward    bool
}

// Audit gives a page of at most q.Limit events, which must be positive. An event shows once every transaction that
// began writing before its own has ended, so that none can turn up behind a cursor.
func (feed *AuditFeed) Audit(ctx context.Context, q projections.AuditQuery) (projections.AuditPage, error) {
	page := projections.AuditPage{Events: []projections.AuditEntry{}, Cursor: q.After}
	after, err := q.After.Place()
	if err != nil {
		return page, err
	}
	position, err := on(feed.search).AuditHorizon(ctx)
	if err != nil {
		return page, err
	}
	first, err := feed.firstAfter(ctx, position)
	if err != nil {
		return page, err
	}
	if feed.clock.Now().Sub(first) > heldAfter && (q.Until.IsZero() || first.Before(q.Until)) {
		page.HeldSince = first
	}
	horizon := projections.AuditPlace{Position: position}
	if horizon.Position < after.Position || horizon == after {
		return page, nil
	}
	a := auditSearch{AuditQuery: q, cursor: after, first: after.Position, last: horizon.Position}
	if after.UID == "" {
		a.first++
	}
	if err := feed.read(ctx, a, &page); err != nil {
		return page, err
	}
	if !page.More {
		page.Cursor = horizon.Cursor()
	}
	return page, nil
}

// HeldSince is the time of the first committed event that Audit does not show yet, or the zero time.
func (feed *AuditFeed) HeldSince(ctx context.Context) (time.Time, error) {
	position, err := on(feed.search).AuditHorizon(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return feed.firstAfter(ctx, position)
}

func (feed *AuditFeed) firstAfter(ctx context.Context, position int64) (time.Time, error) {
	first, err := on(feed.search).FirstHeld(ctx, position)
	return zeroIfNull(first), err
}

// LatestAudit is Audit from the other end: the latest event first, and then those before q.After. It is for a person to
// read, so it shows what has been committed at once. Its cursor is empty on the last page.
func (feed *AuditFeed) LatestAudit(ctx context.Context, q projections.AuditQuery) (page projections.AuditPage, err error) {
	before, err := q.After.Place()
	if err != nil {
		return page, err
	}
	last := cmp.Or(before.Position, math.MaxInt64)
	a := auditSearch{AuditQuery: q, cursor: before, first: 1, last: last, backward: true}
	if err := feed.read(ctx, a, &page); err != nil {
		return page, err
	}
	if !page.More {
		page.Cursor = ""
	}
	return page, nil
}

func (feed *AuditFeed) read(ctx context.Context, a auditSearch, page *projections.AuditPage) error {
	if err := feed.narrowToPeriod(ctx, &a); err != nil {
		return err
	}
	return feed.search.rows(ctx, a.filter(), func(rows pgx.Rows) error { return readAudit(rows, a.Limit, page) })
}

func (feed *AuditFeed) narrowToPeriod(ctx context.Context, a *auditSearch) error {
	if a.Until.IsZero() && (a.Since.IsZero() || (a.After != "" && !a.backward)) {
		return nil // A cursor of the same query is past the start already.
	}
	if a.backward && a.Since.IsZero() { // A person waits for this, and a year has 8,760 hours.
		last, err := on(feed.search).LastPositionBefore(ctx, nullIfZero(a.Until))
		a.last = min(a.last, last)
		return err
	}
	asked := queries.AuditPeriodParams{Since: nullIfZero(a.Since), Until: nullIfZero(a.Until)}
	period, err := on(feed.search).AuditPeriod(ctx, asked)
	a.first, a.last = max(a.first, period.First), min(a.last, period.Last)
	return err
}

func readAudit(rows pgx.Rows, limit int, page *projections.AuditPage) error {
	for size := 0; rows.Next(); {
		if len(page.Events) == limit || size > maxAuditBytes {
			page.More = true
			return nil
		}
		var e projections.AuditEntry
		var position int64
		var payload []byte
		err := rows.Scan(&position, &e.UID, &e.Kind, &e.Namespace, &e.Name,
			&e.Version, &e.Time, &e.Actor, &e.Type, &e.Schema, &payload, &e.Hash)
		if err != nil {
			return err
		}
		e.Time, size = e.Time.UTC(), size+len(payload)
		e.Data, _ = events.SplitInput(fromStored(payload))
		e.Cursor = projections.AuditPlace{Position: position, UID: e.UID, Version: e.Version}.Cursor()
		page.Events, page.Cursor = append(page.Events, e), e.Cursor
	}
	return rows.Err()
}

func (a auditSearch) filter() *filter {
	byVersion, byPlace := "ORDER BY version", "ORDER BY position, stream, version"
	if a.backward {
		byVersion, byPlace = "ORDER BY version DESC", "ORDER BY position DESC, stream DESC, version DESC"
	}
	f := newFilter("AuditPage", `SELECT position, stream, kind, namespace,
		coalesce((SELECT name FROM streams WHERE uid = stream), ''),
		version, time, actor, type, payload_schema, payload, encode(hash, 'hex') FROM (SELECT arms.* FROM`)
	if a.Name != "" {
		f.add("(SELECT stream AS uid FROM listings WHERE name = ?", a.Name)
		f.add("UNION ALL SELECT uid FROM streams WHERE kind = 'Purge' AND name = ?) AS named", a.Name)
		f.add("CROSS JOIN LATERAL (SELECT * FROM events")
		a.addConditions(f)
		f.add("AND stream = named.uid "+byVersion+" LIMIT ?) AS arms", a.Limit+1)
	} else {
		addUnion(f, a.arms(), func(arm auditSearch) {
			f.add("SELECT * FROM events")
			arm.addConditions(f)
			f.add(byPlace+" LIMIT ?", a.Limit+1)
		})
	}
	f.add(byPlace+" LIMIT ?) AS page "+byPlace, a.Limit+1)
	return f
}

// arms splits a query by type or kind, and by actor or namespace,
// since an index gives one value's events in order, and not several's.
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
	if a.Actor != "" {
		return splitArms(arms, a.Actors(), func(arm *auditSearch, actor string) { arm.Actor, arm.AnyCredential = actor, false })
	}
	return splitArms(arms, a.Among, func(arm *auditSearch, namespace string) { arm.Among = []string{namespace} })
}

// splitArms gives each arm once for each value, unless that would be too many to plan.
func splitArms(arms []auditSearch, values []string, narrow func(*auditSearch, string)) (split []auditSearch) {
	const mostArms = 200
	if len(values) < 2 || len(arms)*len(values) > mostArms {
		return arms
	}
	for _, arm := range arms {
		for _, value := range values {
			narrow(&arm, value)
			split = append(split, arm)
		}
	}
	return split
}

func (a auditSearch) addConditions(f *filter) {
	beyond := "AND (position > ? OR (stream, version) > (?::uuid, ?::integer))"
	if a.backward {
		beyond = strings.ReplaceAll(beyond, ">", "<")
	}
	f.add("WHERE position BETWEEN ? AND ?", a.first, a.last)
	f.addIf(a.cursor.UID != "", beyond, a.cursor.Position, a.cursor.UID, a.cursor.Version)
	f.addIf(a.Namespace != "", "AND namespace = ?", a.Namespace)
	addOneOf(f, "namespace", a.Among)
	addOneOf(f, "actor", a.Actors())
	addOneOf(f, "kind", a.Kinds)
	addOneOf(f, "type", a.Types)
	f.addIf(!a.Since.IsZero(), "AND time >= ?", a.Since)
	f.addIf(!a.Until.IsZero(), "AND time < ?", a.Until)
}
