package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/controller"
)

// Monitor keeps a service's connections on a server that answers and takes writes. It has one of its own, on which
// it asks only what takes no lock and no time.
type Monitor struct {
	pools  *pools
	health *Health
	clock  *Clock
	// every is the pause between two checks, and silentAfter how long a wait for the server is not questioned.
	every, silentAfter time.Duration

	conn *pgx.Conn
	// suspects are the sockets that the last check found waiting for a backend that was not working.
	suspects map[*socket]int64
}

func newMonitor(pools *pools, health *Health, clock *Clock) *Monitor {
	return &Monitor{pools: pools, health: health, clock: clock, every: 500 * time.Millisecond, silentAfter: 2 * time.Second}
}

// checkAtStart has a service be ready from its first request.
func (m *Monitor) checkAtStart(ctx context.Context) error {
	readOnly, err := on(m.pools.shared).IsReadOnly(ctx)
	if readOnly {
		m.health.noteCheck(controller.ErrReadOnly)
	} else {
		m.health.noteCheck(err)
	}
	return err
}

// Run checks until ctx ends. From its start no connection is made to a server that is read-only.
func (m *Monitor) Run(ctx context.Context, log zerolog.Logger) {
	m.pools.mustWrite.Store(true)
	defer m.disconnect(ctx)
	var fault error
	for wasOff := false; ; sleep(ctx, m.every) {
		err := m.check(ctx, log)
		if ctx.Err() != nil {
			return
		}
		m.health.noteCheck(err)
		earlier := fault
		fault = m.health.Writable()
		switch {
		case fault != nil && !errors.Is(fault, earlier):
			log.Error().AnErr("cause", err).Msg("not ready: " + fault.Error())
		case fault == nil && earlier != nil:
			log.Info().Msg("ready: the database takes writes again")
		}
		offset := m.clock.IgnoredJump()
		if offset != 0 && !wasOff {
			log.Error().Stringer("by", offset).Msg("the database's clock has jumped; Wakeline keeps its own time for an hour")
		}
		wasOff = offset != 0
	}
}

func (m *Monitor) check(ctx context.Context, log zerolog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	var guarding sync.WaitGroup
	defer guarding.Wait()
	defer cancel()
	if m.conn == nil {
		conn, err := m.pools.connectApart(ctx)
		if err != nil {
			return err
		}
		m.conn = conn
	}
	guarding.Go(func() { m.guard(ctx, log) })
	readOnly, err := on(m.conn).IsReadOnly(ctx)
	switch {
	case err != nil:
		m.disconnect(ctx)
		m.pools.reset()
		return err
	case readOnly:
		m.disconnect(ctx)
		m.pools.cut(m.pools.sockets.list())
		return controller.ErrReadOnly
	}
	m.cutSilent(ctx, log)
	return nil
}

func (m *Monitor) disconnect(ctx context.Context) {
	if m.conn != nil {
		_ = m.conn.Close(ctx) // It has only read.
		m.conn = nil
	}
}

// guard ends every connection if a new one is answered while the monitor's own is not. A server that is only slow
// takes longer over the new one. It returns when ctx ends, as it does with the check.
func (m *Monitor) guard(ctx context.Context, log zerolog.Logger) {
	for sleep(ctx, m.silentAfter); ctx.Err() == nil; sleep(ctx, m.every) {
		old := m.pools.sockets.list()
		if !m.answersAnew(ctx) {
			continue
		}
		sleep(ctx, m.silentAfter/2)
		if ctx.Err() == nil {
			m.cut(old, log)
		}
		return
	}
}

func (m *Monitor) answersAnew(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	conn, err := m.pools.connectApart(ctx)
	if err != nil {
		return false
	}
	defer conn.Close(ctx) //nolint:errcheck // It has only read.
	return conn.Ping(ctx) == nil
}

// cutSilent ends single connections that wait for a backend which is gone, or which waits for them. That must be so
// at two checks, since its answer may be on the way. Behind a pooler a connection has no backend of its own.
func (m *Monitor) cutSilent(ctx context.Context, log zerolog.Logger) {
	earlier, waiting := m.suspects, m.pools.sockets.waiting(m.silentAfter)
	m.suspects = map[*socket]int64{}
	if len(waiting) == 0 || m.pools.behindPooler {
		return
	}
	working, err := on(m.conn).WorkingBackends(ctx)
	if err != nil {
		return // The statements' deadlines remain.
	}
	var silent []*socket
	for each, movedAt := range waiting {
		switch {
		case slices.Contains(working, int(each.backend.Load())):
		case earlier[each] == movedAt && each.movedAt.Load() == movedAt:
			silent = append(silent, each)
		default:
			m.suspects[each] = movedAt
		}
	}
	if len(silent) > 0 {
		m.cut(silent, log)
	}
}

func (m *Monitor) cut(silent []*socket, log zerolog.Logger) {
	log.Warn().Int("connections", len(silent)).Msg("connections to the database have gone silent, and are replaced")
	m.health.count(FaultSilent)
	m.pools.cut(silent)
}
