package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

var (
	seeds = flag.Uint64("seeds", 2000, "how many seeds to run")
	first = flag.Uint64("first", 1, "the first seed")
)

func TestSimulation(t *testing.T) {
	// A world is small and soon garbage, so the default setting would spend a fifth of the time on collections.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	var next, failures atomic.Uint64
	var mu sync.Mutex
	seen := map[string]int{}
	var runners sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			for n := next.Add(1); n <= *seeds && failures.Load() < 3; n = next.Add(1) {
				w := newWorld(*first + n - 1)
				if violation := w.run(); violation != "" {
					failures.Add(1)
					t.Errorf("seed %d: %s\nrepeat with: go test ./tests/simulation -run Simulation -first %[1]d -seeds 1 -v", w.seed, violation)
				}
				if *seeds == 1 {
					t.Log("\n" + w.transcript())
				}
				mu.Lock()
				for name, count := range w.counts {
					seen[name] += count
				}
				mu.Unlock()
			}
		})
	}
	runners.Wait()
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%9d %s", seen[name], name)
	}
	if *seeds >= 2000 && !t.Failed() {
		assertEveryEventOccurred(t, seen)
	}
}

// assertEveryEventOccurred makes a new feature join the simulation.
func assertEveryEventOccurred(t *testing.T, seen map[string]int) {
	// These need a fault in Wakeline itself, or are not the controller's, and have tests of their own.
	elsewhere := []events.Event{
		events.StreamHalted{}, events.StreamResumed{}, events.WorkflowAbandoned{}, events.ObjectsRemoved{}, events.WorkflowPurged{},
		events.WorkflowImported{}, events.ObjectRefused{}, events.RefusalEnded{}, events.HistoryTrimmed{},
	}
	for _, event := range events.All {
		name := events.Name(event)
		if !slices.ContainsFunc(elsewhere, func(e events.Event) bool { return events.Name(e) == name }) {
			assert.Positive(t, seen[name], "no seed gave %s", name)
		}
	}
}

func TestASeedRepeatsExactly(t *testing.T) {
	for seed := range uint64(40) {
		once, again := newWorld(seed), newWorld(seed)
		require.Equal(t, once.run(), again.run())
		require.Equal(t, once.transcript(), again.transcript(), fmt.Sprint("seed ", seed))
	}
}
