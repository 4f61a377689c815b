package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
)

// Clock tells the database's time without asking for it each time, so that replicas agree on what is
// due whatever their own clocks say.
type Clock struct {
	queries *queries.Queries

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
func (c *Clock) Now() time.Time { return c.at(time.Now()) }

func (c *Clock) at(local time.Time) time.Time {
	a := c.anchor.Load()
	return a.database.Add(local.Sub(a.local)).UTC().Truncate(time.Microsecond)
}

func (c *Clock) synchronise(ctx context.Context) error {
	asked := time.Now()
	if last := c.checked.Load(); last != nil && asked.Sub(*last) < resynchroniseEvery {
		return nil
	}
	read, err := c.queries.Clock(ctx)
	if err != nil {
		return err
	}
	database, answered := read.Time, time.Now()
	c.checked.Store(&answered)
	if c.anchor.Load() == nil ||
		database.Before(c.at(asked).Add(-tolerance)) || database.After(c.at(answered).Add(tolerance)) {
		c.anchor.Store(&anchor{database: database, local: answered})
	}
	return nil
}
