package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/wakeline/wakeline/migrations"
)

// migrationLock is "wakeline" as a number.
const migrationLock int64 = 0x77616b656c696e65

// migrate holds its lock in a transaction of its own: that ends with a killed process, and needs no session.
func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	holder, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer holder.Close(ctx) //nolint:errcheck // Closing ends the transaction either way.
	if _, err := holder.Exec(ctx, fmt.Sprintf("BEGIN; SELECT pg_advisory_xact_lock(%d)", migrationLock)); err != nil {
		return fmt.Errorf("take the lock: %w", err)
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), migrations.Files)
	if err != nil {
		return err
	}
	defer provider.Close() //nolint:errcheck // It only hands connections back to the pool.
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read its version: %w", err)
	}
	if stored > known {
		return fmt.Errorf("its schema is version %d, from a newer release; this one knows version %d", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}
