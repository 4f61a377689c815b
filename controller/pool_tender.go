package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// createsPerTurn leaves a pool that grows fast time to learn what its first workers do.
const createsPerTurn = 16

// poolTender creates a pool's workers, asks for them, and deals with those that have ended. Only the replica that has
// the shard of the pool's owner does that.
type poolTender struct {
	board     *poolBoard
	store     Store
	cluster   Cluster
	executor  Executor
	lease     *Lease
	workflows *Workflows
	podRate   *podRate
	pods      pod.Settings
	log       zerolog.Logger

	// unreachable has the namespaces whose workers cannot call. The board's mutex guards it.
	unreachable map[string]decline
}

func (t *poolTender) enqueue(p *livePool) {
	t.executor.Go(Place{Queue: QueuePods, Namespace: p.owner.Namespace}, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		err := catchPanic(t.log, p.owner.UID, func() error { return t.tend(ctx, p) })
		if err != nil && !errors.Is(err, context.Canceled) {
			t.log.Warn().Err(err).Str("namespace", p.owner.Namespace).Str("pool", p.ID).
				Msg("cannot tend a pool of workers, and will try again")
		}
		t.board.with(func(now time.Time) {
			if p.demands.queued > 0 {
				p.callers.wakeIdle(len(p.callers.idle))
			}
			p.fleet.plan(p.demands.queued, err != nil, now)
			again := p.fleet.isStirred
			p.fleet.isBeingTended, p.fleet.isStirred = false, false
			if again {
				t.board.stir(p)
			}
		})
	})
}

// tend goes on past a failure, since one workflow's must not hold up the others.
func (t *poolTender) tend(ctx context.Context, p *livePool) error {
	if !t.lease.holds(p.owner.UID) {
		return nil
	}
	checkErr := t.check(ctx, p)
	listenErr := t.listen(ctx, p)
	buryErr := t.bury(ctx, p)
	t.grow(ctx, p)
	return errors.Join(checkErr, listenErr, buryErr, t.tell(ctx, p))
}

// check asks the cluster itself for the workers. While the board settles, it asks for every slot.
func (t *poolTender) check(ctx context.Context, p *livePool) error {
	asked, names := map[string]string{}, map[string]bool{}
	var began time.Time
	var surveyIn string
	t.board.with(func(now time.Time) {
		began = now
		if now.Before(t.board.settledAt) && p.fleet.surveyedIn != t.board.epoch {
			surveyIn = t.board.epoch
		} else if now.Sub(p.fleet.checkedAt).Abs() < workflow.Beat {
			return
		}
		for uid, worker := range p.fleet.workers {
			asked[uid], names[worker.Name] = worker.Name, true
		}
		for uid := range p.demands.byWorker {
			name := p.demands.engagementOf(uid, "").Worker
			asked[uid], names[name] = name, true
		}
	})
	for slot := 0; surveyIn != "" && slot < pool.Slots(p.Pool); slot++ {
		names[pod.WorkerName(p.owner, p.ID, slot)] = true
	}
	if len(names) == 0 {
		return nil
	}
	found, err := t.cluster.FindPods(ctx, p.owner, slices.Sorted(maps.Keys(names)))
	if err != nil {
		return fmt.Errorf("ask for the workers: %w", err)
	}
	t.board.with(func(now time.Time) {
		for _, each := range found {
			if shape, isWorker := pod.PoolOf(each); isWorker && shape.ID == p.ID {
				p.fleet.notice(pod.ObserveWorker(each), now)
				p.fleet.workers[string(each.UID)].mayRemember = surveyIn != "" && each.Spec.NodeName != ""
				delete(asked, string(each.UID))
			}
		}
		for uid, name := range asked {
			p.fleet.noteGone(name, uid, now)
			t.board.gone.Add(uid, struct{}{})
		}
		p.fleet.checkedAt, p.fleet.surveyedIn = began, cmp.Or(surveyIn, p.fleet.surveyedIn)
	})
	return nil
}

// declined needs the board's mutex.
func (t *poolTender) declined(p *livePool, now time.Time) (reason string) {
	if slices.ContainsFunc(p.active(), func(worker *fleetWorker) bool { return worker.hasCalled }) {
		return ""
	}
	return cmp.Or(p.fleet.declined.reasonAt(now), t.unreachable[p.owner.Namespace].reasonAt(now))
}

// grow creates the workers that the queue calls for. The steps are told of a failure.
func (t *poolTender) grow(ctx context.Context, p *livePool) {
	var slots []int
	var waiting []posting
	t.board.with(func(now time.Time) {
		if t.declined(p, now) == "" && !now.Before(p.fleet.createAt) {
			slots, waiting = p.freeSlots(now), p.demands.inLine()
		}
	})
	for _, slot := range slots[:min(len(slots), createsPerTurn)] {
		created, err := t.create(ctx, p, slot, waiting)
		t.board.with(func(now time.Time) {
			p.fleet.noteCreate(err, now)
			if _, isRefused := errors.AsType[*Refusal](err); isRefused {
				p.fleet.declined = decline{"its worker was refused: " + errorText(err), now.Add(declineFor)}
			}
			if created != nil {
				matters := p.fleet.notice(pod.ObserveWorker(created), now)
				p.fleet.workers[string(created.UID)].isOwn, p.fleet.isStirred = true, p.fleet.isStirred || matters
			}
		})
		if created == nil {
			return
		}
	}
}

// create gives nil if no step waits any longer.
func (t *poolTender) create(ctx context.Context, p *livePool, slot int, waiting []posting) (_ *corev1.Pod, err error) {
	for _, posted := range waiting {
		wanted, buildErr := t.build(ctx, posted.stream, p.ID, slot)
		if errors.Is(buildErr, ErrNotFound) {
			t.board.withdraw(posted.stream)
			continue
		}
		if wanted == nil {
			err = cmp.Or(err, buildErr)
			continue
		}
		if err := t.podRate.wait(ctx); err != nil {
			return nil, err
		}
		return t.cluster.CreatePod(ctx, wanted)
	}
	return nil, err
}

// build gives nil if none of the workflow's steps waits for the pool.
func (t *poolTender) build(ctx context.Context, identity events.Stream, poolID string, slot int) (wanted *corev1.Pod, _ error) {
	var fault error
	err := t.workflows.turns.command(ctx, identity, func(s *stream) error {
		// Another replica may have ended the workflow while both thought that they had it.
		if err := confirmLatest(ctx, t.store, s); err != nil {
			return err
		}
		if !s.workflow.HasUsedWorkers() {
			t.board.withdraw(identity) // The database has lost the commit that made the demand.
		}
		var moves []workflow.Input
		wanted, moves, fault = s.workflow.WorkerFor(poolID, slot, t.pods, t.board.clock.Now())
		return t.workflows.decideIfAny(ctx, s, nil, moves...)
	})
	if err != nil {
		return nil, err
	}
	if fault != nil {
		return nil, &Refusal{Err: fault, Final: true}
	}
	return wanted, nil
}

// tell has the queued steps record why they wait, or sends them to pods of their own.
func (t *poolTender) tell(ctx context.Context, p *livePool) (err error) {
	var declined, delay string
	var waiting []posting
	t.board.with(func(now time.Time) { declined, delay, waiting = t.declined(p, now), p.delay(now), p.demands.inLine() })
	for _, posted := range waiting {
		if declined != "" {
			err = errors.Join(err, t.command(ctx, posted.stream, workflow.DeclinePool{Pool: p.ID, Reason: declined}))
		} else if posted.Delay != delay {
			err = errors.Join(err, t.command(ctx, posted.stream, workflow.PoolDelayed{Pool: p.ID, Reason: delay}))
		}
	}
	return err
}

func (t *poolTender) command(ctx context.Context, identity events.Stream, input workflow.Input) error {
	err := t.workflows.turns.command(ctx, identity, func(s *stream) error {
		return t.workflows.decideIfAny(ctx, s, nil, input)
	})
	if errors.Is(err, ErrNotFound) {
		t.board.withdraw(identity)
		return nil
	}
	return err
}
