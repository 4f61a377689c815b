package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
)

// namePrefix starts every statement, as sqlc writes them. So pg_stat_activity shows the name too.
const namePrefix = "-- name: "

// on gives the generated queries for a pool or a transaction.
func on(db queries.DBTX) *queries.Queries { return queries.New(namingErrors{db}) }

// inQuery puts a statement's name in its error, if it has one.
func inQuery(statement string, err error) error {
	if err == nil {
		return nil
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(statement, namePrefix), " ")
	return fmt.Errorf("query %s: %w", name, withFault(err))
}

// orNotFound is for a query of one row.
func orNotFound(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return controller.ErrNotFound
	}
	return err
}

// namingErrors passes every error through inQuery.
type namingErrors struct{ db queries.DBTX }

func (n namingErrors) Exec(ctx context.Context, statement string, arguments ...any) (pgconn.CommandTag, error) {
	tag, err := n.db.Exec(ctx, statement, arguments...)
	return tag, inQuery(statement, err)
}

func (n namingErrors) Query(ctx context.Context, statement string, arguments ...any) (pgx.Rows, error) {
	rows, err := n.db.Query(ctx, statement, arguments...)
	if err != nil {
		return nil, inQuery(statement, err)
	}
	return namedRows{rows, statement}, nil
}

func (n namingErrors) QueryRow(ctx context.Context, statement string, arguments ...any) pgx.Row {
	row := n.db.QueryRow(ctx, statement, arguments...)
	return rowFunc(func(into ...any) error { return inQuery(statement, row.Scan(into...)) })
}

type namedRows struct {
	pgx.Rows
	statement string
}

func (r namedRows) Scan(into ...any) error { return inQuery(r.statement, r.Rows.Scan(into...)) }
func (r namedRows) Err() error             { return inQuery(r.statement, r.Rows.Err()) }

type rowFunc func(into ...any) error

func (f rowFunc) Scan(into ...any) error { return f(into...) }

// plannedAnew has each query planned for its arguments: a general plan takes a range of times to hold a third of a
// table.
type plannedAnew struct{ *pgxpool.Pool }

func (p plannedAnew) Query(ctx context.Context, statement string, arguments ...any) (pgx.Rows, error) {
	return p.Pool.Query(ctx, statement, append([]any{pgx.QueryExecModeCacheDescribe}, arguments...)...)
}

func (p plannedAnew) QueryRow(ctx context.Context, statement string, arguments ...any) pgx.Row {
	return p.Pool.QueryRow(ctx, statement, append([]any{pgx.QueryExecModeCacheDescribe}, arguments...)...)
}
