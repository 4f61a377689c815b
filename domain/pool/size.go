package pool

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/events"
)

const (
	// A worker is taken to start in usualStart until one has. A first pull of its image says little of the next start,
	// so no start counts for more than slowestStart.
	usualStart, slowestStart = time.Second, 10 * time.Second
	// startsPerWait is how many times as long as a start the queue may take, before another worker is worth its pod.
	startsPerWait = 2

	// SpareSlots are for workers that finish their last steps beside those that have replaced them.
	SpareSlots = 8
)

// Load is how a pool stands.
type Load struct {
	// Queued counts steps, and Busy the workers that have one.
	Queued, Busy int
	// StepTime is how long a step takes, and StartTime how long a worker does to start. Each is zero if it is not known.
	StepTime, StartTime time.Duration
}

// Wanted is how many workers a pool should have at the least. One that has too many leaves them to become idle.
func Wanted(pool events.Pool, load Load) int {
	if load.Queued == 0 {
		return 0
	}
	rounds := (load.Queued + pool.Capacity - 1) / pool.Capacity
	patience := startsPerWait * min(cmp.Or(load.StartTime, usualStart), slowestStart)
	worthwhile := 1 + int(float64(rounds)*load.StepTime.Seconds()/patience.Seconds())
	return min(worthwhile, load.Busy+rounds, pool.Max)
}

// Slots is how many names a pool's workers may have.
func Slots(pool events.Pool) int { return pool.Max + SpareSlots }

// Averaged moves an estimate towards a new measure.
func Averaged(estimate, measured time.Duration) time.Duration {
	if estimate == 0 {
		return measured
	}
	const weight = 8
	return estimate + (measured-estimate)/weight
}
