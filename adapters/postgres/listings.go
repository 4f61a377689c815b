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
	filter := newFilter(listingsQuery, withManifest)
	filter.add("WHERE kind = ? AND namespace = ? AND name = ? ORDER BY created_at DESC, live DESC LIMIT 1", kind, namespace, name)
	return s.listing(ctx, filter)
}

// Get gives the listing of a stream of any kind, live or not. The UID may be any text.
func (s *Store) Get(ctx context.Context, uid string, withManifest bool) (projections.Listing, error) {
	if !isUID(uid) {
		return projections.Listing{}, controller.ErrNotFound
	}
	filter := newFilter(listingsQuery, withManifest)
	filter.add("WHERE stream = ?", uid)
	return s.listing(ctx, filter)
}

// List gives a page of listings, newest first.
func (s *Store) List(ctx context.Context, q projections.Query) ([]projections.Listing, error) {
	filter := newFilter(listingsQuery, q.WithManifest)
	filter.addQuery(q)
	filter.add("ORDER BY created_at DESC, stream DESC")
	filter.addIf(q.Limit > 0, "LIMIT ?", q.Limit)
	return s.listings(ctx, filter)
}

// Count says how many listings a query selects after its cursor, whatever its limit. It stops counting at atMost.
func (s *Store) Count(ctx context.Context, q projections.Query, atMost int) (count int, err error) {
	filter := newFilter("SELECT count(*) FROM (SELECT FROM listings")
	filter.addQuery(q)
	filter.add("LIMIT ?) AS counted", atMost)
	err = s.pool.QueryRow(ctx, filter.sql.String(), filter.arguments...).Scan(&count)
	return count, err
}

// LabelKeys gives the keys of workflows' labels, live or not, in order. An empty namespace stands for all.
func (s *Store) LabelKeys(ctx context.Context, namespace string) ([]string, error) {
	rows, _ := s.pool.Query(ctx, "SELECT DISTINCT jsonb_object_keys(labels) FROM listings WHERE kind = 'Workflow' AND $1 IN ('', namespace) ORDER BY 1", namespace)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// LabelValues gives the values that workflows, live or not, have for a label, in order. An empty namespace stands for all.
func (s *Store) LabelValues(ctx context.Context, namespace, key string) ([]string, error) {
	rows, _ := s.pool.Query(ctx, "SELECT DISTINCT labels ->> $2::text FROM listings WHERE kind = 'Workflow' AND $1 IN ('', namespace) AND labels ? $2 ORDER BY 1", namespace, key)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func (s *Store) listing(ctx context.Context, filter *filter) (projections.Listing, error) {
	found, err := s.listings(ctx, filter)
	if err == nil && len(found) == 0 {
		err = controller.ErrNotFound
	}
	if err != nil {
		return projections.Listing{}, err
	}
	return found[0], nil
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

func newFilter(start string, arguments ...any) *filter {
	f := &filter{arguments: arguments}
	f.sql.WriteString(start)
	return f
}

func (f *filter) addQuery(q projections.Query) {
	f.add("WHERE kind = ?", q.Kind)
	f.addIf(q.Scope == projections.ScopeLive, "AND live")
	f.addIf(q.Scope == projections.ScopeRemoved, "AND NOT live")
	f.addIf(q.Namespace != "", "AND namespace = ?", q.Namespace)
	f.addIf(q.UID != "", "AND stream = ?", q.UID)
	f.addIf(q.Name != "", "AND name = ?", q.Name)
	f.addIf(q.NameIsNot != "", "AND name <> ?", q.NameIsNot)
	f.addIf(q.NamePrefix != "", "AND starts_with(name, ?)", q.NamePrefix)
	f.addIf(q.NameContains != "", "AND strpos(name, ?) > 0", q.NameContains)
	f.addIf(len(q.Phases) > 0, "AND phase = ANY (?)", q.Phases)
	f.addIf(!q.CreatedAfter.IsZero(), "AND created_at > ?", q.CreatedAfter)
	f.addIf(!q.CreatedBefore.IsZero(), "AND created_at < ?", q.CreatedBefore)
	f.addIf(!q.FinishedAfter.IsZero(), "AND finished_at > ?", q.FinishedAfter)
	f.addIf(!q.FinishedBefore.IsZero(), "AND finished_at < ?", q.FinishedBefore)
	f.addIf(q.After.UID != "", "AND (created_at, stream) < (?, ?::uuid)", q.After.CreatedAt, q.After.UID)
	for _, requirement := range q.Labels {
		f.addLabel(requirement)
	}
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
