// Package controller is Wakeline's one loop: load a stream, decide, append, act.
//
// A stream is reconciled when a user commands, a pod changes, an effect ends or its wake time passes.
// Only the last is relied on. Any number of controllers may run at once: the store's version check
// lets one of them append, and effects can be repeated. Each takes any user's command, and acts only
// on the streams of its own shards.
//
// One pod's end passes through these parts:
//
//  1. Pods hears of it, and posts it to the reconcileQueue.
//  2. A worker runs the reconciler, which takes a turn on the stream. The streamCache may have it folded.
//  3. Workflows decides, with Locks and Caches, and the committer appends.
//  4. The dispatcher queues the effects that are now owed, the performer does them, and their outcomes are posted.
package controller

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// callTimeout bounds every reconcile and effect, so that a silent server cannot hold one for ever.
const callTimeout = 30 * time.Second

// Config is what a Controller works with.
type Config struct {
	Store    Store
	Cluster  Cluster
	Executor Executor
	// Peers is nil if no other replica can be running. Replica names this one among them: a process that takes
	// the name of one that has died also takes its shards at once.
	Peers   Peers
	Replica string
	// Memory is nil for the default budget.
	Memory *memory.Budget
	// Suspects is nil if nothing is noted of what a crash cuts short. Build names this release: a stream that another
	// has halted for killing it is tried again.
	Suspects SuspectStore
	Build    string
	// Meter may be nil.
	Meter Meter
	Pods  pod.Settings
	// Entropy makes UIDs, generated names and seeds.
	Entropy io.Reader
	Log     zerolog.Logger
	Policy  Policy
	// Notifications may be zero.
	Notifications Notifications
	// Committed, if set, is passed to OnCommit.
	Committed func(Change)
	// Resumed, if set, hears of the realtime gauges of each unfinished workflow that is loaded, as the
	// records that started them.
	Resumed func(events.Stream, []events.Record)
}

// Controller is the parts that move workflows and crons, wired together. No part refers back to it.
type Controller struct {
	Submissions  *Submissions
	Workflows    *Workflows
	Crons        *Crons
	Templates    *Templates
	Bindings     *Bindings
	Notifiers    *Notifiers
	Catalog      *Catalog
	Locks        *Locks
	Caches       *Caches
	Repositories *Repositories
	Pods         *Pods
	Pools        *Pools
	Lease        *Lease
	Suspects     *Suspects
	Memory       *memory.Budget

	// Policy, PodSettings and Log are what New was given, for reading.
	Policy      Policy
	PodSettings pod.Settings
	Log         zerolog.Logger

	committer *committer
	poller    *poller
	pacer     *pacer
	sweeper   *sweeper
	router    *router
}

// New makes a controller. Nothing moves until its executor runs, and no timer fires without Run or Poll.
func New(config Config) *Controller {
	store, cluster, executor := config.Store, config.Cluster, config.Executor
	policy, log, meter := config.Policy, config.Log, config.Meter
	if meter == nil {
		meter = noMeter{}
	}

	lease := newLease(config.Peers, config.Replica, store, log)
	room := newRoom(store, config.Memory)
	cache, suspects := newStreamCache(room.budget.Workflows), newSuspects(config, lease, room.budget.Bytes)
	reminders := newReminders()
	queue := &reconcileQueue{cache: cache, executor: executor, clock: store}
	commits := &committer{store: store, lease: lease, queue: queue, meter: meter, log: log}
	turns := &turns{store: store, lease: lease, cache: cache, room: room, suspects: suspects, resumed: config.Resumed, log: log}

	catalog := &Catalog{store: store, policy: policy}
	repositories := newRepositories(cluster, catalog, policy, store)
	locks := newLocks(store, cluster, commits, reminders, room.budget, policy)
	caches := &Caches{store: store, committer: commits}
	logs := newLogKeeper(store, cluster, executor, queue, policy.LogBytes)
	performer := &performer{
		cluster: cluster, catalog: catalog, repositories: repositories, caches: caches, logs: logs, ownNamespace: policy.Namespace,
	}
	effects := &dispatcher{
		store: store, executor: executor, lease: lease, cache: cache, queue: queue, turns: turns,
		performer: performer, pacer: newPacer(store), calls: newSlowCalls(store), podRate: newPodRate(policy, lease),
		pods: config.Pods, meter: meter,
	}
	effects.pacer.start = effects.repeat
	workflows := &Workflows{
		clock: store, lease: lease, turns: turns, committer: commits, locks: locks, caches: caches, effects: effects,
		reminders: reminders,
	}
	admission := &admission{
		policy: policy, pods: config.Pods, repositories: repositories, random: random{config.Entropy},
		clock: store, room: room, estimates: newEstimates(store, log), log: log,
	}
	submissions := &Submissions{
		store: store, executor: executor, catalog: catalog, admission: admission, workflows: workflows,
		committer: commits, strict: policy.Strict,
	}
	crons := &Crons{
		store: store, turns: turns, committer: commits, catalog: catalog, admission: admission, workflows: workflows,
	}
	templates := &Templates{store: store, committer: commits, catalog: catalog, admission: admission}
	bindings := &Bindings{templates: templates, submissions: submissions, random: admission.random, clock: store, log: log}

	// These two are the loop's only edges that point back.
	reconciler := &reconciler{
		store: store, lease: lease, turns: turns, workflows: workflows, crons: crons, locks: locks, meter: meter, log: log,
		bindings: bindings,
	}
	queue.reconcile, turns.halt = reconciler.reconcile, reconciler.halt

	recovery := newRecovery(config, lease, cache, commits)
	pools := newPools(config, workflows, queue, logs, recovery.continuity)
	c := &Controller{
		Submissions: submissions, Workflows: workflows, Crons: crons, Templates: templates, Bindings: bindings,
		Catalog: catalog, Locks: locks, Caches: caches, Repositories: repositories, Lease: lease,
		Policy: policy, PodSettings: config.Pods, Log: log, committer: commits, pacer: effects.pacer,
		Suspects: suspects, Memory: room.budget, Pools: pools,

		Pods:    &Pods{cluster: cluster, lease: lease, queue: queue, logs: logs, workflows: workflows, pools: pools},
		poller:  newPoller(store, lease, queue, logs, pools, reminders, recovery, meter),
		sweeper: &sweeper{store: store, cluster: cluster, lease: lease, cache: cache, pools: pools, meter: meter, log: log},
	}
	c.Notifiers, c.router = newNotifying(config, lease, commits, catalog, admission, logs)
	reconciler.notify, c.poller.notify = c.router.rounds.prompt, c.router.rounds.prompt
	if config.Committed != nil {
		c.OnCommit(config.Committed)
	}
	return c
}

// OnCommit has listen hear of each change with records that this controller makes. It must not block.
// Call OnCommit before the controller is used.
func (c *Controller) OnCommit(listen func(Change)) {
	c.committer.listeners = append(c.committer.listeners, listen)
}

// Poll renews the lease, and has every stream reconciled whose wake time has passed. Calls must not overlap.
func (c *Controller) Poll(ctx context.Context) error {
	if err := c.Lease.renew(ctx); err != nil {
		return fmt.Errorf("renew the lease: %w", err)
	}
	if err := c.poll(ctx); err != nil {
		return err
	}
	return c.router.poll(ctx)
}

// poll also repeats the effects whose turn has come.
func (c *Controller) poll(ctx context.Context) error {
	if err := c.poller.poll(ctx); err != nil {
		return err
	}
	c.pacer.startDue()
	return nil
}

// Era changes when whatever was read from the store before may have become untrue, as after a failover.
func (c *Controller) Era() int64 { return c.poller.recovery.cache.era.Load() }

// NextReminder is when Poll next has work that no stored wake time shows, or the zero time.
func (c *Controller) NextReminder() time.Time {
	return moment.Earliest(c.poller.reminders.next(), c.pacer.next(), c.poller.logs.nextComplaint(), c.Pools.board.next())
}

// Hear takes another replica's news.
func (c *Controller) Hear(news News) { c.poller.hear(news) }

// Sweep deletes what finished workflows have left behind.
func (c *Controller) Sweep(ctx context.Context) error { return c.sweeper.sweep(ctx) }

// Run renews the lease, polls and sweeps until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { c.repeat(ctx, "renew the lease", pollInterval, nil, c.Lease.renew) })
	loops.Go(func() { c.repeat(ctx, "poll for due streams", pollInterval, c.poller.sooner, c.poll) })
	loops.Go(func() { c.repeat(ctx, "poll for occasions to notify of", pollInterval, nil, c.router.poll) })
	loops.Go(func() { c.repeat(ctx, "sweep", sweepInterval, nil, c.Sweep) })
	loops.Go(func() { c.repeat(ctx, "note what is being decided", watchEvery, nil, c.Suspects.Watch) })
	loops.Wait()
}

// repeat logs a failure when it begins and when it ends, not each time.
func (c *Controller) repeat(
	ctx context.Context, what string, interval time.Duration, sooner <-chan struct{}, do func(context.Context) error,
) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
		call, cancel := context.WithTimeout(ctx, max(LeaseLength, interval))
		err := do(call)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			c.Log.Error().Err(err).Msg("cannot " + what)
		case err == nil && failing:
			c.Log.Info().Msg("can " + what + " again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-sooner:
		}
	}
}
