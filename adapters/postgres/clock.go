package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// clock tells the database's time without asking for it each time, so that replicas agree on what is
// due whatever their own clocks say.
type clock struct {
	anchor  atomic.Pointer[anchor]
	checked atomic.Pointer[time.Time]
}

// anchor pairs a reading of the database's clock with the local monotonic one.
type anchor struct{ database, local time.Time }

const (
	resynchroniseEvery = 10 * time.Second
	// tolerance keeps the noise of a round trip from moving the clock to and fro.
	tolerance = 50 * time.Millisecond
)

// Now is the database's time.
func (s *Store) Now() time.Time { return s.clock.at(time.Now()) }

func (c *clock) at(local time.Time) time.Time {
	a := c.anchor.Load()
	return a.database.Add(local.Sub(a.local)).UTC().Truncate(time.Microsecond)
}

func (c *clock) synchronise(ctx context.Context, pool *pgxpool.Pool) error {
	asked := time.Now()
	if last := c.checked.Load(); last != nil && asked.Sub(*last) < resynchroniseEvery {
		return nil
	}
	var database time.Time
	if err := pool.QueryRow(ctx, "SELECT clock_timestamp()").Scan(&database); err != nil {
		return err
	}
	answered := time.Now()
	c.checked.Store(&answered)
	if c.anchor.Load() == nil || database.Before(c.at(asked).Add(-tolerance)) || database.After(c.at(answered).Add(tolerance)) {
		c.anchor.Store(&anchor{database: database, local: answered})
	}
	return nil
}
