package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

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

// addUnion adds one query for each of arms, as a table.
func addUnion[Arm any](f *filter, arms []Arm, add func(Arm)) {
	f.add("(")
	for i, arm := range arms {
		f.addIf(i > 0, "UNION ALL")
		f.add("(")
		add(arm)
		f.add(")")
	}
	f.add(") AS arms")
}

var searchQuery = query("search")

// search runs a query that was written for particular indexes, in one round trip.
func search[T any](ctx context.Context, s *Store, f *filter, scan pgx.RowToFunc[T]) (found []T, err error) {
	err = s.searchRows(ctx, f, func(rows pgx.Rows) error {
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	return found, err
}

func (s *Store) searchRows(ctx context.Context, f *filter, read func(pgx.Rows) error) error {
	batch := &pgx.Batch{}
	batch.Queue(searchQuery)
	batch.Queue(f.sql.String(), f.arguments...).Query(read)
	return s.pool.SendBatch(ctx, batch).Close()
}

// addOneOf adds nothing for no values, and for one an equality, which alone keeps an index's order.
func addOneOf[Value any](f *filter, column string, values []Value) {
	if len(values) == 1 {
		f.add("AND "+column+" = ?", values[0])
	} else if len(values) > 1 {
		f.add("AND "+column+" = ANY (?)", values)
	}
}
