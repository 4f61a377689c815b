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
	// quickestStep is about what a new process and the commit of its result take.
	quickestStep = 3 * time.Millisecond
	// Less than enoughEvidence of steps' time may be a cold cache or a hiccup, which a long queue would multiply into
	// many pods.
	enoughEvidence = 250 * time.Millisecond
	// recentMeasures is how many an Average mostly stands for.
	recentMeasures = 32

	// SpareSlots are for workers that finish their last steps beside those that have replaced them.
	SpareSlots = 8
)

// Load is how a pool stands.
type Load struct {
	// Queued counts steps, and Busy the workers that have one.
	Queued, Busy int
	// RunningFor is how long those have had it, on average.
	RunningFor time.Duration
	// QueuedFor is how long the queue has not been empty.
	QueuedFor time.Duration
	// Steps is how long steps have taken, and Starts how long workers have to start.
	Steps, Starts Average
}

func (l Load) stepTime() time.Duration {
	stepTime := quickestStep
	if l.Steps.total >= enoughEvidence {
		stepTime = max(stepTime, l.Steps.mean)
	}
	if l.RunningFor >= enoughEvidence {
		stepTime = max(stepTime, l.RunningFor)
	}
	return stepTime
}

// Wanted is how many workers a pool should have at the least. One that has too many leaves them to become idle.
func Wanted(pool events.Pool, load Load) int {
	if load.Queued == 0 {
		return 0
	}
	rounds := (load.Queued + pool.Capacity - 1) / pool.Capacity
	patience := startsPerWait * min(cmp.Or(load.Starts.mean, usualStart), slowestStart)
	seconds := float64(rounds) * load.stepTime().Seconds()
	if load.Busy > 0 {
		// A queue that refills is longer than it looks, and is taken to last as long again.
		seconds = max(seconds, load.QueuedFor.Seconds())
	}
	worthwhile := 1 + int(seconds/patience.Seconds())
	return min(worthwhile, load.Busy+rounds, pool.Max)
}

// Slots is how many names a pool's workers may have.
func Slots(pool events.Pool) int { return pool.Max + SpareSlots }

// Average is a moving one of durations.
type Average struct {
	mean, total time.Duration
	count       int
}

// Add takes a new measure.
func (a *Average) Add(measured time.Duration) {
	a.count = min(a.count+1, recentMeasures)
	a.mean += (measured - a.mean) / time.Duration(a.count)
	a.total = min(a.total+max(measured, 0), enoughEvidence)
}
