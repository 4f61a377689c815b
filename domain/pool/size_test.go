package pool_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/events"
)

func TestAPoolGrowsWhenWaitingCostsMoreThanStarting(t *testing.T) {
	const ms = time.Millisecond
	single := events.Pool{Capacity: 1, Max: 20}
	for name, c := range map[string]struct {
		pool events.Pool
		load pool.Load
		want int
	}{
		"no queue":                        {single, pool.Load{Busy: 3, StepTime: time.Hour}, 0},
		"nothing is known":                {single, pool.Load{Queued: 1000}, 1},
		"a queue that ends before a pod":  {single, pool.Load{Queued: 40, Busy: 1, StepTime: 5 * ms}, 1},
		"a long queue of short steps":     {single, pool.Load{Queued: 1000, Busy: 1, StepTime: 5 * ms}, 3},
		"the same, where pods are slow":   {single, pool.Load{Queued: 1000, Busy: 1, StepTime: 5 * ms, StartTime: 5 * time.Second}, 1},
		"one step behind a long one":      {single, pool.Load{Queued: 1, Busy: 1, StepTime: 3 * time.Second}, 2},
		"never more than there are steps": {single, pool.Load{Queued: 2, Busy: 3, StepTime: time.Hour}, 5},
		"never more than the most":        {single, pool.Load{Queued: 1000, StepTime: time.Hour}, 20},
		"a slow first pull":               {single, pool.Load{Queued: 10, Busy: 1, StepTime: time.Minute, StartTime: time.Hour}, 11},
		"workers that take many":          {events.Pool{Capacity: 256, Max: 4}, pool.Load{Queued: 300, StepTime: time.Hour}, 2},
	} {
		assert.Equal(t, c.want, pool.Wanted(c.pool, c.load), name)
	}
}

func TestAnEstimateFollowsItsMeasures(t *testing.T) {
	estimate := pool.Averaged(0, time.Second)
	assert.Equal(t, time.Second, estimate)
	assert.Equal(t, 2*time.Second, pool.Averaged(estimate, 9*time.Second))
}
