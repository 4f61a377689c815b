package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
)

// readTimeout bounds a statement of the service's, with its wait for a connection.
const readTimeout = 30 * time.Second

// timely gives each statement a deadline, whether or not its caller has one.
type timely struct{ db queries.DBTX }

func (t timely) Exec(ctx context.Context, statement string, arguments ...any) (pgconn.CommandTag, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return t.db.Exec(ctx, statement, arguments...)
}

func (t timely) Query(ctx context.Context, statement string, arguments ...any) (pgx.Rows, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	rows, err := t.db.Query(ctx, statement, arguments...)
	if err != nil {
		cancel()
		return nil, err
	}
	return timelyRows{rows, cancel}, nil
}

func (t timely) QueryRow(ctx context.Context, statement string, arguments ...any) pgx.Row {
	return rowFunc(func(into ...any) error {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		return t.db.QueryRow(ctx, statement, arguments...).Scan(into...)
	})
}

type timelyRows struct {
	pgx.Rows
	cancel context.CancelFunc
}

func (r timelyRows) Close() {
	r.Rows.Close()
	r.cancel()
}

type timelyResults struct {
	pgx.BatchResults
	cancel context.CancelFunc
}

func (r timelyResults) Close() error {
	defer r.cancel()
	return r.BatchResults.Close()
}
