package controller

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// readDemandsEvery is how soon a pool hears of another replica's workflows, if the news is lost.
const readDemandsEvery = time.Second

// Pools answers workers' calls, and keeps their pods. One step passes through these parts:
//
//  1. Workflows commits WorkerRequested, and posts the workflow's demands on the poolBoard.
//  2. The board wakes a worker's call that waits, or has the poolTender create a worker.
//  3. The workerCall takes a turn on the workflow, commits WorkerAssigned, and answers with the step's task.
//  4. The worker's next call has the result, which shares its commit with the next assignment.
type Pools struct {
	store      Store
	lease      *Lease
	workflows  *Workflows
	queue      *reconcileQueue
	logs       *logKeeper
	continuity *continuity
	board      *poolBoard
	identities *workerIdentities
	pods       pod.Settings
	log        zerolog.Logger

	// demandsReadAt is the poll's own. hasNews has them read at the next one.
	demandsReadAt time.Time
	hasNews       atomic.Bool
}

// newPools also gives its board to the workflows, which post on it.
func newPools(config Config, workflows *Workflows, queue *reconcileQueue, logs *logKeeper, continuity *continuity) *Pools {
	board := newPoolBoard(config.Store, workflows.lease, queue.cache)
	tender := &poolTender{
		board: board, store: config.Store, cluster: config.Cluster, executor: config.Executor, lease: workflows.lease,
		workflows: workflows, podRate: workflows.effects.podRate, pods: config.Pods, log: config.Log,
		unreachable: map[string]decline{},
	}
	board.tend, workflows.pools, workflows.effects.pools = tender.enqueue, board, board
	return &Pools{
		store: config.Store, lease: workflows.lease, workflows: workflows, queue: queue, logs: logs, continuity: continuity,
		board: board, identities: newWorkerIdentities(config.Cluster, config.Store), pods: config.Pods, log: config.Log,
	}
}

// Identify gives the worker that a pod's token proves a caller to be, or pod.ErrNotAPod.
func (p *Pools) Identify(ctx context.Context, claimed pod.Ref, token string) (Worker, error) {
	return p.identities.identify(ctx, claimed, token)
}

// Answer holds a call until there is something to say, for at most protocol.LongestWait or until ctx ends.
func (p *Pools) Answer(ctx context.Context, worker Worker, call protocol.Call) (protocol.Answer, error) {
	longest := time.NewTimer(protocol.LongestWait)
	defer longest.Stop()
	for {
		answer, woken, err := p.Try(ctx, worker, call)
		if woken == nil {
			return answer, err
		}
		select {
		case <-woken:
		case <-longest.C:
			return answer, nil
		case <-ctx.Done():
			return answer, nil
		}
	}
}

// Try is Answer without the wait. If there is nothing to say yet, woken closes when it is worth trying again.
func (p *Pools) Try(
	ctx context.Context, worker Worker, call protocol.Call,
) (_ protocol.Answer, woken <-chan struct{}, err error) {
	// A commit that is cut short costs its workflow a fold.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(WithoutPatience(ctx)), callTimeout)
	defer cancel()
	c := &workerCall{Pools: p, Worker: worker, call: call}
	p.board.with(c.open)
	if c.answer.IsEmpty() {
		err = catchPanic(p.log, worker.Owner.UID, func() error { return c.serve(ctx) })
	}
	p.board.with(func(time.Time) { woken = c.close(err != nil) })
	return c.answer, woken, err
}

// notice takes any news of a pod, and reports whether that is a worker. One that may have gone is asked for.
func (p *Pools) notice(seen *corev1.Pod, mayHaveGone bool) (isWorker bool) {
	shape, isWorker := pod.PoolOf(seen)
	owner := pod.RefOf(seen).Owner
	if !isWorker || !p.lease.isAssigned(owner.UID) {
		return isWorker
	}
	state := pod.ObserveWorker(seen)
	p.board.with(func(now time.Time) {
		pool := p.board.open(owner, shape)
		if mayHaveGone && pool.fleet.workers[state.UID] == nil && pool.demands.byWorker[state.UID] == nil {
			return // It has been buried.
		}
		if mayHaveGone {
			pool.fleet.checkedAt = time.Time{}
		}
		matters := pool.fleet.notice(state, now)
		if matters || mayHaveGone {
			p.board.stir(pool)
		}
	})
	return true
}

// servesNamespace reports whether a pod is a worker that no workflow owns.
func servesNamespace(each *corev1.Pod) bool {
	shape, _ := pod.PoolOf(each)
	return shape.NamespaceWide
}

// takeOver is for when this replica has gained shards.
func (p *Pools) takeOver() {
	p.board.with(func(time.Time) { p.board.beginEpoch() })
	p.demandsReadAt = time.Time{}
}

func (p *Pools) poll(ctx context.Context) error {
	defer p.board.beat()
	now, hadNews := p.store.Now(), p.hasNews.Swap(false)
	if !hadNews && now.Sub(p.demandsReadAt).Abs() < readDemandsEvery {
		return nil
	}
	if err := p.readDemands(ctx); err != nil {
		return err
	}
	p.demandsReadAt = now
	return nil
}

func (p *Pools) readDemands(ctx context.Context) error {
	var askedAt int64
	p.board.with(func(time.Time) { askedAt = p.board.serial })
	stored, err := p.store.Demands(ctx)
	if err != nil {
		return fmt.Errorf("read the demands on workers: %w", err)
	}
	p.board.with(func(time.Time) { p.board.takeStored(stored, askedAt) })
	return nil
}

// hear reports whether a poll is worth making now.
func (p *Pools) hear(news News) (isConcerned bool) {
	p.board.with(func(time.Time) {
		for _, stream := range news.Changed {
			for _, pool := range p.board.pools[stream.UID] {
				if !p.lease.isAssigned(stream.UID) {
					pool.callers.wakeAll()
				}
			}
		}
	})
	own, _ := p.lease.Shards()
	if news.Pools&own == 0 {
		return false
	}
	p.hasNews.Store(true)
	return true
}

// poolsElsewhere gives the shards of the namespaces' pools that have something to do for a change, and are not this replica's.
func poolsElsewhere(change Change, lease *Lease) (shards events.Shards) {
	for _, demand := range change.Demands {
		if owner := ownerOfPool(change.Stream, demand.Pool); demand.NeedsAttention() && !lease.isAssigned(owner.UID) {
			shards |= 1 << events.ShardOf(owner.UID)
		}
	}
	return shards
}

// PoolCounts are those of the pools that one replica tends.
type PoolCounts struct {
	Pools int
	// Workers are Starting, Idle or Busy. Steps are Queued, or Assigned to one.
	Starting, Idle, Busy int
	Queued, Assigned     int
}

// Counts gives them by namespace.
func (p *Pools) Counts() map[string]PoolCounts {
	byNamespace := map[string]PoolCounts{}
	p.board.with(func(time.Time) {
		for _, pool := range p.board.find(func(pool *livePool) bool { return p.lease.isAssigned(pool.owner.UID) }) {
			if pool.fleet.isEmpty() && pool.demands.isEmpty() {
				continue
			}
			counts := byNamespace[pool.owner.Namespace]
			counts.Pools++
			counts.Queued += pool.demands.queued
			for uid, worker := range pool.fleet.workers {
				counts.add(worker, pool.demands.engagementOf(uid, "").Steps)
			}
			byNamespace[pool.owner.Namespace] = counts
		}
	})
	return byNamespace
}

func (c *PoolCounts) add(worker *fleetWorker, steps int) {
	c.Assigned += steps
	switch {
	case worker.Over:
	case steps > 0:
		c.Busy++
	case worker.Started || worker.hasCalled:
		c.Idle++
	default:
		c.Starting++
	}
}
