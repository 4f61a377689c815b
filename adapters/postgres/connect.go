package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// leastConnections leaves room for reads, on however few cores.
	leastConnections = 8
	// reservedConnections are the committer's, the lease's and the poll's, so that slow reads cannot starve them.
	reservedConnections = 3
	// pingTimeout gives up on a connection that has gone silent while it was idle.
	pingTimeout = 3 * time.Second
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
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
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
	sockets      *sockets
	// mustWrite refuses new connections to a read-only server. Without it, a command may read from a standby.
	mustWrite atomic.Bool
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
	p := &pools{behindPooler: behindPooler, sockets: newSockets()}
	conn := config.ConnConfig
	conn.DialFunc, conn.ValidateConnect = p.sockets.tracking(conn.DialFunc), p.validating(conn.ValidateConnect)
	config.AfterConnect = noteBackend
	reservedConfig := config.Copy()
	reservedConfig.MaxConns, reservedConfig.MinConns, reservedConfig.MinIdleConns = reservedConnections, 0, 0
	p.shared, err = pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	p.reserved, err = pgxpool.NewWithConfig(ctx, reservedConfig)
	if err != nil {
		p.shared.Close()
		return nil, err
	}
	return p, nil
}

// validating adds mustWrite to what the URL asks of a server.
func (p *pools) validating(asked pgconn.ValidateConnectFunc) pgconn.ValidateConnectFunc {
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		if asked != nil {
			if err := asked(ctx, conn); err != nil {
				return err
			}
		}
		if p.mustWrite.Load() {
			return pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn)
		}
		return nil
	}
}

// connectApart opens a connection that belongs to no pool.
func (p *pools) connectApart(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, p.shared.Config().ConnConfig)
	return conn, withFault(err)
}

// reset closes the idle connections, and the others once they are handed back.
func (p *pools) reset() {
	p.shared.Reset()
	p.reserved.Reset()
}

// cut fails whatever waits on some sockets. What has befallen them may have befallen the idle ones, so those go too.
func (p *pools) cut(doomed []*socket) {
	p.reset()
	for _, each := range doomed {
		_ = each.Close() // Its user gets the error.
	}
}

func (p *pools) close() {
	p.shared.Close()
	p.reserved.Close()
}
