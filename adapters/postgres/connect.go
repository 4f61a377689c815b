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

// pools are a store's connections.
type pools struct {
	shared, reserved *pgxpool.Pool
	// behindPooler says that one sits in between.
	behindPooler bool
}

func connect(ctx context.Context, url string) (*pools, error) {
	config, err := configure(url)
	if err != nil {
		return nil, err
	}
	behindPooler, err := isPooled(ctx, config.ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	if behindPooler && !strings.Contains(url, "default_query_exec_mode") {
		// A named statement is session state, which only some poolers keep track of.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	reservedConfig := config.Copy()
	reservedConfig.MaxConns, reservedConfig.MinConns, reservedConfig.MinIdleConns = reservedConnections, 0, 0
	shared, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	reserved, err := pgxpool.NewWithConfig(ctx, reservedConfig)
	if err != nil {
		shared.Close()
		return nil, err
	}
	return &pools{shared: shared, reserved: reserved, behindPooler: behindPooler}, nil
}

func (p *pools) close() {
	p.shared.Close()
	p.reserved.Close()
}
