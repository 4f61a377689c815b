package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
)

// searcher runs queries that were written for particular indexes. Each follows PlanSearch, in one round trip and so
// in one transaction.
type searcher struct{ pool *pgxpool.Pool }

func (s searcher) send(ctx context.Context, statement string, arguments []any) pgx.BatchResults {
	batch := &pgx.Batch{}
	batch.Queue(queries.PlanSearch)
	batch.Queue(statement, arguments...)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	results := timelyResults{s.pool.SendBatch(ctx, batch), cancel}
	_, _ = results.Exec() // The next result repeats its error.
	return results
}

func (s searcher) Exec(ctx context.Context, statement string, arguments ...any) (pgconn.CommandTag, error) {
	results := s.send(ctx, statement, arguments)
	tag, _ := results.Exec() // Close repeats its error.
	return tag, results.Close()
}

func (s searcher) Query(ctx context.Context, statement string, arguments ...any) (pgx.Rows, error) {
	results := s.send(ctx, statement, arguments)
	rows, err := results.Query()
	if err != nil {
		_ = results.Close() // It would only repeat the error.
		return nil, err
	}
	return batchRows{rows, results}, nil
}

func (s searcher) QueryRow(ctx context.Context, statement string, arguments ...any) pgx.Row {
	return rowFunc(func(into ...any) error {
		results := s.send(ctx, statement, arguments)
		defer results.Close() //nolint:errcheck // It has only read.
		return results.QueryRow().Scan(into...)
	})
}

// batchRows hands the connection back when it is closed.
type batchRows struct {
	pgx.Rows
	results pgx.BatchResults
}

func (r batchRows) Close() {
	r.Rows.Close()
	_ = r.results.Close() // It has only read, and Err has what went wrong with that.
}

// rows runs a built query, and closes its rows after read.
func (s searcher) rows(ctx context.Context, f *filter, read func(pgx.Rows) error) error {
	rows, err := namingErrors{s}.Query(ctx, f.sql.String(), f.arguments...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return read(rows)
}

// collect gives all rows of a built query.
func collect[T any](ctx context.Context, s searcher, f *filter, scan pgx.RowToFunc[T]) ([]T, error) {
	rows, err := namingErrors{s}.Query(ctx, f.sql.String(), f.arguments...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}
