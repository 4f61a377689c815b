package controller

import (
	"context"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
)

// placeInLine gives how many of the jobs ahead are served before the one that is queued last.
func placeInLine(ahead, last Place) (served int) {
	workers := NewWorkers()
	workers.queues[last.Queue].capacity = capacity{prompt: 1, share: 1}
	ctx, stop := context.WithCancel(context.Background())
	for range 10_000 {
		workers.Go(ahead, func(context.Context) { served++ })
	}
	workers.Go(last, func(context.Context) { stop() })
	workers.Run(ctx)
	return served
}

func TestWhoIsServedFirst(t *testing.T) {
	busy := Place{Queue: QueuePods, Namespace: "busy"}
	fresh, other := busy, busy
	fresh.Fresh, other.Namespace, other.Fresh = true, "other", true
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, []int{1, 0, 3}, []int{
			placeInLine(busy, other), placeInLine(fresh, busy), placeInLine(busy, fresh),
		}, "another namespace, work under way, and new work behind a large workflow")
	})
}

// hang queues jobs that end only with the workers, and counts those that begin.
func hang(workers *Workers, place Place, jobs int, begun *atomic.Int64) {
	for range jobs {
		workers.Go(place, func(ctx context.Context) {
			begun.Add(1)
			<-ctx.Done()
		})
	}
}

// timeTaken says how long a namespace takes over jobs of 10 ms each.
func timeTaken(workers *Workers, place Place, jobs int) time.Duration {
	began := time.Now()
	var left sync.WaitGroup
	left.Add(jobs)
	for range jobs {
		workers.Go(place, func(context.Context) {
			time.Sleep(10 * time.Millisecond)
			left.Done()
		})
	}
	left.Wait()
	return time.Since(began)
}

func TestNamespacesThatHangDelayNoOther(t *testing.T) {
	for queue, room := range capacities {
		for _, hanging := range []int{0, 1, 3, 20} {
			synctest.Test(t, func(t *testing.T) {
				workers, other := NewWorkers(), Place{Queue: Queue(queue), Namespace: "other"}
				go workers.Run(t.Context())
				var begun atomic.Int64
				for i := range hanging {
					hang(workers, Place{Queue: other.Queue, Namespace: fmt.Sprint("stuck-", i)}, room.share+1, &begun)
				}
				what := fmt.Sprintf("%s beside %d", QueueNames[queue], hanging)
				rounds := 1 + (hanging+room.prompt-1)/room.prompt
				assert.Less(t, timeTaken(workers, other, 1), time.Duration(rounds+1)*slowAfter, what)

				time.Sleep(time.Minute)
				assert.Equal(t, 10*10*time.Millisecond, timeTaken(workers, other, 10*min(room.share, room.prompt)), what)
				assert.Equal(t, hanging, workers.SlowNamespaces(other.Queue), what)
				most := room.prompt + room.slow + hanging*max(room.share/4, room.prompt/4, 1)
				assert.LessOrEqual(t, int(begun.Load()), min(most, hanging*room.share), what)
			})
		}
	}
}

func TestBusyNamespacesShareTheirQueuesPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		workers := NewWorkers()
		go workers.Run(t.Context())
		var begun atomic.Int64
		for i := range 100 {
			hang(workers, Place{Queue: QueuePods, Namespace: fmt.Sprint("busy-", i)}, 5, &begun)
		}
		time.Sleep(slowAfter - 1)
		assert.EqualValues(t, 16, begun.Load())
	})
}

func TestEveryShardHasOneReplicaAndFewMove(t *testing.T) {
	var replicas []string
	before := map[string]events.Shards{}
	for count := 1; count <= 10; count++ {
		replicas = append(replicas, fmt.Sprint("replica-", count))
		var all events.Shards
		moved := 0
		for _, replica := range replicas {
			own := Share(replica, replicas)
			assert.Zero(t, all&own)
			assert.LessOrEqual(t, bits.OnesCount64(uint64(own)), events.ShardCount/count+1)
			all, moved, before[replica] = all|own, moved+bits.OnesCount64(uint64(before[replica]&^own)), own
		}
		assert.Equal(t, events.AllShards, all)
		assert.LessOrEqual(t, moved, 2*events.ShardCount/count+4, "with %d replicas", count)
	}
	assert.Zero(t, Share("stranger", replicas))
}
