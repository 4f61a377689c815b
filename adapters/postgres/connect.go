package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// leastConnections leaves room for reads, on however few cores.
	leastConnections = 8
	// reservedConnections are the committer's and the lease's, so that slow reads cannot starve either.
	reservedConnections = 2
	// connectTimeout moves on from a host that is silent to the next that the URL names.
	connectTimeout = 5 * time.Second
)

// configure reads the URL, and fills in what it leaves open.
func configure(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("database URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = max(config.MaxConns, leastConnections)
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	isAnotherHost := func(other *pgconn.FallbackConfig) bool { return other.Host != conn.Host || other.Port != conn.Port }
	if conn.ValidateConnect == nil && slices.ContainsFunc(conn.Fallbacks, isAnotherHost) {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return config, nil
}

// isPooled reports whether a pooler sits in between: it greets its clients with a process ID of its own making.
func isPooled(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx) //nolint:errcheck // It has only read.
	var serving uint32
	err = conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&serving)
	return serving != conn.PgConn().PID(), err
}

func (s *Store) connect(ctx context.Context, url string) error {
	config, err := configure(url)
	if err != nil {
		return err
	}
	if s.pooled, err = isPooled(ctx, config.ConnConfig); err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	if s.pooled && !strings.Contains(url, "default_query_exec_mode") {
		// A named statement is session state, which only some poolers keep track of.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	reserved := config.Copy()
	reserved.MaxConns, reserved.MinConns, reserved.MinIdleConns = reservedConnections, 0, 0
	if s.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return err
	}
	if s.reserved, err = pgxpool.NewWithConfig(ctx, reserved); err != nil {
		s.pool.Close()
	}
	return err
}

func (s *Store) disconnect() {
	s.pool.Close()
	s.reserved.Close()
}
