package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var listingsQuery = query("listings")

// Find gives the listing of the live stream of that name, or else of the newest that had it.
func (s *Store) Find(ctx context.Context, kind events.Kind, namespace, name string, withManifest bool) (projections.Listing, error) {
	filter := newFilter(kind, withManifest)
	filter.add("AND namespace = ? AND name = ? ORDER BY created_at DESC, live DESC LIMIT 1", namespace, name)
	found, err := s.listings(ctx, filter)
	if err == nil && len(found) == 0 {
		err = controller.ErrNotFound
	}
	if err != nil {
		return projections.Listing{}, err
	}
	return found[0], nil
}

// List gives a page of the live listings, newest first.
func (s *Store) List(ctx context.Context, q projections.Query) ([]projections.Listing, error) {
	filter := newFilter(q.Kind, q.WithManifest)
	filter.add("AND live")
	filter.addIf(q.Namespace != "", "AND namespace = ?", q.Namespace)
	filter.addIf(q.UID != "", "AND stream = ?", q.UID)
	filter.addIf(q.Name != "", "AND name = ?", q.Name)
	filter.addIf(q.NameIsNot != "", "AND name <> ?", q.NameIsNot)
	filter.addIf(q.NamePrefix != "", "AND starts_with(name, ?)", q.NamePrefix)
	filter.addIf(q.NameContains != "", "AND strpos(name, ?) > 0", q.NameContains)
	filter.addIf(!q.CreatedAfter.IsZero(), "AND created_at > ?", q.CreatedAfter)
	filter.addIf(!q.CreatedBefore.IsZero(), "AND created_at < ?", q.CreatedBefore)
	filter.addIf(!q.FinishedBefore.IsZero(), "AND finished_at < ?", q.FinishedBefore)
	filter.addIf(q.After.UID != "", "AND (created_at, stream) < (?, ?::uuid)", q.After.CreatedAt, q.After.UID)
	for _, requirement := range q.Labels {
		filter.addLabel(requirement)
	}
	filter.add("ORDER BY created_at DESC, stream DESC")
	filter.addIf(q.Limit > 0, "LIMIT ?", q.Limit)
	return s.listings(ctx, filter)
}

func (s *Store) listings(ctx context.Context, filter *filter) ([]projections.Listing, error) {
	rows, _ := s.pool.Query(ctx, filter.sql.String(), filter.arguments...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (l projections.Listing, err error) {
		var createdAt, finishedAt pgtype.Timestamptz
		var status, manifest pgtype.Text
		err = row.Scan(&l.Stream.UID, &l.Stream.Kind, &l.Stream.Namespace, &l.Stream.Name, &l.Version, &l.Live,
			&l.Labels, &l.Phase, &createdAt, &finishedAt, &status, &manifest)
		l.CreatedAt, l.FinishedAt = zeroIfNull(createdAt), zeroIfNull(finishedAt)
		l.Status, l.Manifest = fromStored(status), fromStored(manifest)
		return l, err
	})
}

// filter builds a query from constant clauses. Every value is a bound parameter.
type filter struct {
	sql       strings.Builder
	arguments []any
}

func newFilter(kind events.Kind, withManifest bool) *filter {
	f := &filter{arguments: []any{withManifest, kind}}
	f.sql.WriteString(listingsQuery)
	return f
}

// add binds one value to each ? of the clause.
func (f *filter) add(clause string, values ...any) {
	for _, value := range values {
		f.arguments = append(f.arguments, value)
		clause = strings.Replace(clause, "?", "$"+strconv.Itoa(len(f.arguments)), 1)
	}
	f.sql.WriteString(" " + clause)
}

func (f *filter) addIf(applies bool, clause string, values ...any) {
	if applies {
		f.add(clause, values...)
	}
}

func (f *filter) addLabel(requirement labels.Requirement) {
	key, values := requirement.Key(), requirement.ValuesUnsorted()
	switch operator := requirement.Operator(); operator {
	case selection.Exists:
		f.add("AND labels ->> ?::text IS NOT NULL", key)
	case selection.DoesNotExist:
		f.add("AND labels ->> ?::text IS NULL", key)
	case selection.NotEquals, selection.NotIn:
		f.add("AND coalesce(labels ->> ?::text <> ALL (?), true)", key, values)
	case selection.GreaterThan, selection.LessThan:
		comparison := map[selection.Operator]string{selection.GreaterThan: ">", selection.LessThan: "<"}[operator]
		f.add("AND substring(labels ->> ?::text FROM '^[0-9]+$')::numeric "+comparison+" ?::text::numeric", key, values[0])
	default:
		f.add("AND labels ->> ?::text = ANY (?)", key, values)
	}
}
