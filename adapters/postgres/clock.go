package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
)

// Clock tells the database's time without asking for it each time, so that replicas agree on what is
// due whatever their own clocks say. It does not follow a jump at once: what that set off could not be undone.
type Clock struct {
	queries *queries.Queries

	anchor  atomic.Pointer[anchor]
	checked atomic.Pointer[time.Time]
	// ignored is set while the database's clock is not followed.
	ignored atomic.Pointer[jump]
}

// anchor pairs a reading of the database's clock with the local monotonic one.
type anchor struct{ database, local time.Time }

// jump is how far the database's clock is from this one, and since when by the local one.
type jump struct {
	by    time.Duration
	since time.Time
}

const (
	resynchroniseEvery = time.Second
	// ignoredFor is how long a jump must last to be followed, unless the machine's own clock bears it out.
	ignoredFor = time.Hour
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
	answered := time.Now()
	c.checked.Store(&answered)
	c.hear(read.Time, asked, answered, answered.Round(0))
	return nil
}

// hear takes a reading that was made between two local times. wall is what the machine's own clock said.
func (c *Clock) hear(database, asked, answered, wall time.Time) {
	if c.anchor.Load() == nil {
		c.anchor.Store(&anchor{database: database, local: answered})
		return
	}
	earliest, own := c.at(asked), c.at(answered)
	isWithin := func(margin time.Duration) bool {
		return !database.Before(earliest.Add(-margin)) && !database.After(own.Add(margin))
	}
	found := jump{by: database.Sub(own), since: answered}
	if earlier := c.ignored.Load(); earlier != nil {
		found.since = earlier.since
	}
	isBorneOut := database.Sub(wall).Abs() < own.Sub(wall).Abs()
	if !isWithin(controller.ClockSlack) && !isBorneOut && answered.Sub(found.since) < ignoredFor {
		c.ignored.Store(&found)
		return
	}
	c.ignored.Store(nil)
	if !isWithin(tolerance) {
		c.anchor.Store(&anchor{database: database, local: answered})
	}
}

// IgnoredJump is how far the database's clock is ahead of Now, while that does not follow it, and otherwise 0.
func (c *Clock) IgnoredJump() time.Duration {
	if ignored := c.ignored.Load(); ignored != nil {
		return ignored.by
	}
	return 0
}
