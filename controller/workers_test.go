package controller

import (
	"context"
	"fmt"
	"math/bits"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
)

// placeInLine gives how many of the jobs ahead are served before the one that is queued last.
func placeInLine(ahead, last Place) (served int) {
	workers, reached := NewWorkers(), false
	for range 10_000 {
		workers.Go(ahead, func(context.Context) { served++ })
	}
	workers.Go(last, func(context.Context) { reached = true })
	for !reached {
		workers.queues[last.Queue].next(context.Background())(context.Background())
	}
	return served
}

func TestWhoIsServedFirst(t *testing.T) {
	busy := Place{Queue: QueuePods, Namespace: "busy"}
	fresh, other := busy, busy
	fresh.Fresh, other.Namespace, other.Fresh = true, "other", true
	assert.Equal(t, []int{1, 0, 3}, []int{
		placeInLine(busy, other), placeInLine(fresh, busy), placeInLine(busy, fresh),
	}, "another namespace, work under way, and new work behind a large workflow")
}

func TestOneNamespacesHangingRegistriesLeaveWorkersForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		workers, answer := NewWorkers(), make(chan struct{})
		go workers.Run(t.Context())
		for range 1_000 {
			workers.Go(Place{Queue: QueueImages, Namespace: "stuck"}, func(context.Context) { <-answer })
		}
		synctest.Wait()
		workers.Go(Place{Queue: QueueImages, Namespace: "other"}, func(context.Context) {})
		synctest.Wait()
		assert.Zero(t, workers.Waiting(QueueImages, "other"))
		assert.Equal(t, 992, workers.Waiting(QueueImages, "stuck"))

		close(answer)
		synctest.Wait()
		assert.Zero(t, workers.Waiting(QueueImages, "stuck"))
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
