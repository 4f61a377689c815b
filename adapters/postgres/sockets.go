package postgres

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// writeChunk is how much of a large write counts as progress.
const writeChunk = 256 << 10

// sockets are a store's open connections, below the driver. A pool cannot end one that is in use, and this can.
type sockets struct {
	began time.Time

	mu   sync.Mutex
	open map[*socket]bool
}

// socket knows how long it has been waiting for the server.
type socket struct {
	net.Conn
	all *sockets
	// backend is the server's process, for a connection of a pool.
	backend atomic.Uint32
	// calls counts the reads and writes under way. movedAt is when one last began or ended, since all.began.
	calls   atomic.Int32
	movedAt atomic.Int64
}

func newSockets() *sockets { return &sockets{began: time.Now(), open: map[*socket]bool{}} }

func (all *sockets) tracking(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		opened := &socket{Conn: conn, all: all}
		all.mu.Lock()
		defer all.mu.Unlock()
		all.open[opened] = true
		return opened, nil
	}
}

// noteBackend is a pool's AfterConnect.
func noteBackend(_ context.Context, conn *pgx.Conn) error {
	below := conn.PgConn().Conn()
	if encrypted, is := below.(*tls.Conn); is {
		below = encrypted.NetConn()
	}
	if tracked, is := below.(*socket); is {
		tracked.backend.Store(conn.PgConn().PID())
	}
	return nil
}

func (all *sockets) list() []*socket {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Keys(all.open))
}

// waiting gives the pools' sockets that have waited that long, each with its movedAt.
func (all *sockets) waiting(longest time.Duration) map[*socket]int64 {
	found := map[*socket]int64{}
	for _, each := range all.list() {
		isBusy, movedAt := each.calls.Load() > 0, each.movedAt.Load()
		if isBusy && each.backend.Load() != 0 && time.Since(all.began)-time.Duration(movedAt) >= longest {
			found[each] = movedAt
		}
	}
	return found
}

func (s *socket) noteCall(change int32) {
	s.movedAt.Store(int64(time.Since(s.all.began)))
	s.calls.Add(change)
}

func (s *socket) Read(into []byte) (int, error) {
	s.noteCall(1)
	defer s.noteCall(-1)
	return s.Conn.Read(into)
}

func (s *socket) Write(data []byte) (written int, _ error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		s.noteCall(1)
		count, err := s.Conn.Write(chunk)
		s.noteCall(-1)
		written += count
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (s *socket) Close() error {
	s.all.mu.Lock()
	delete(s.all.open, s)
	s.all.mu.Unlock()
	return s.Conn.Close()
}
