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
	var cold pool.Average
	cold.Add(100 * ms)
	for name, c := range map[string]struct {
		pool events.Pool
		load pool.Load
		want int
	}{
		"no queue":                          {single, pool.Load{Busy: 3, Steps: of(time.Hour)}, 0},
		"nothing is known":                  {single, pool.Load{Queued: 500}, 1},
		"a queue that is long at any speed": {single, pool.Load{Queued: 2000}, 4},
		"a queue that ends before a pod":    {single, pool.Load{Queued: 40, Busy: 1, Steps: of(5 * ms)}, 1},
		"a long queue of short steps":       {single, pool.Load{Queued: 1000, Busy: 1, Steps: of(5 * ms)}, 3},
		"the same, where pods are slow":     {single, pool.Load{Queued: 1000, Busy: 1, Steps: of(5 * ms), Starts: of(5 * time.Second)}, 1},
		"one slow first step":               {single, pool.Load{Queued: 500, Busy: 1, Steps: cold}, 1},
		"a hiccup":                          {single, pool.Load{Queued: 500, Busy: 1, RunningFor: 100 * ms}, 1},
		"a short queue that never ends":     {single, pool.Load{Queued: 40, Busy: 1, QueuedFor: 5 * time.Second}, 3},
		"a first worker that cannot start":  {single, pool.Load{Queued: 40, QueuedFor: time.Hour}, 1},
		"one step behind a long one":        {single, pool.Load{Queued: 1, Busy: 1, RunningFor: 3 * time.Second}, 2},
		"never more than there are steps":   {single, pool.Load{Queued: 2, Busy: 3, Steps: of(time.Hour)}, 5},
		"never more than the most":          {single, pool.Load{Queued: 1000, Steps: of(time.Hour)}, 20},
		"a slow first pull":                 {single, pool.Load{Queued: 10, Busy: 1, Steps: of(time.Minute), Starts: of(time.Hour)}, 11},
		"workers that take many":            {events.Pool{Capacity: 256, Max: 4}, pool.Load{Queued: 300, Steps: of(time.Hour)}, 2},
	} {
		assert.Equal(t, c.want, pool.Wanted(c.pool, c.load), name)
	}
}

// of gives an average of many measures.
func of(each time.Duration) (average pool.Average) {
	for range 100 {
		average.Add(each)
	}
	return average
}

func TestAPoolNoticesThatItsStepsHaveBecomeLonger(t *testing.T) {
	single, load := events.Pool{Capacity: 1, Max: 20}, pool.Load{Queued: 10, Busy: 1, Steps: of(time.Millisecond)}
	assert.Equal(t, 1, pool.Wanted(single, load))
	load.Steps.Add(time.Minute)
	assert.Equal(t, 10, pool.Wanted(single, load))
}
