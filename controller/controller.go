// Package controller is Wakeline's one loop: load a stream, decide, append, act.
//
// A stream is looked at when a user commands, a pod changes, an effect ends or its wake time passes.
// Only the last is relied on. Any number of controllers may run at once: the store's version check
// lets one of them append, and effects can be repeated. Each takes any user's command, and acts only
// on the streams of its own shards.
package controller

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const (
	pollInterval  = 200 * time.Millisecond
	sweepInterval = time.Minute
	duePerPoll    = 2_000
	// cachedStreams bounds the idle streams that are kept folded. Finished workflows are not among them.
	cachedStreams = 20_000
	// callTimeout bounds every look and effect, so that a silent server cannot hold one for ever.
	callTimeout = 30 * time.Second
)

// Config is what a Controller works with.
type Config struct {
	Store    Store
	Cluster  Cluster
	Executor Executor
	// Peers is nil if no other replica can be running. Replica names this one among them: a process that takes
	// the name of one that has died also takes its shards at once.
	Peers   Peers
	Replica string
	// Meter may be nil.
	Meter Meter
	Pods  pod.Settings
	// Entropy makes UIDs, generated names and seeds.
	Entropy io.Reader
	Log     zerolog.Logger
	Policy  Policy
	// Committed, if set, hears of each change with records that this controller has made. It must not block.
	Committed func(Change)
	// Resumed, if set, hears of the realtime gauges of each unfinished workflow that is loaded, as the
	// records that started them.
	Resumed func(events.Stream, []events.Record)
}

// Controller moves workflows and crons.
type Controller struct {
	Config

	mu sync.Mutex
	// busy has the streams that somebody holds, and idle those that are only kept folded.
	busy map[string]*stream
	idle *simplelru.LRU[string, *stream]
	// stalled are the streams whose look failed. The next poll that reaches the store tries them again.
	stalled []*stream
	// unrecovered are the shards whose work in progress has not been taken up yet. Only Poll uses it.
	unrecovered events.Shards
	pollNow     chan struct{}
	lease       lease

	locks lockCache
	logs  *logKeeper
	// quiet has, for each namespace, when its default repository was last seen not to archive logs.
	quiet *lru.Cache[string, time.Time]
}

// New makes a controller. Nothing moves until its executor runs, and no timer fires without Run or Poll.
func New(config Config) *Controller {
	c := &Controller{Config: config, busy: map[string]*stream{}, pollNow: make(chan struct{}, 1), lease: lease{changed: make(chan struct{})}}
	if c.Peers == nil {
		c.lease.shards, c.unrecovered = events.AllShards, events.AllShards
	}
	if c.Meter == nil {
		c.Meter = noMeter{}
	}
	c.logs = newLogKeeper(c)
	// These fail only for a size below 1.
	c.idle, _ = simplelru.NewLRU[string, *stream](cachedStreams, nil)
	c.locks.states, _ = simplelru.NewLRU[string, *lock.State](cachedStreams, nil)
	c.quiet, _ = lru.New[string, time.Time](cachedStreams)
	return c
}

// Run polls and sweeps until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { c.repeat(ctx, "poll for due streams", pollInterval, c.pollNow, c.Poll) })
	loops.Go(func() { c.repeat(ctx, "sweep", sweepInterval, nil, c.Sweep) })
	loops.Wait()
}

// repeat logs a failure when it begins and when it ends, not each time.
func (c *Controller) repeat(ctx context.Context, what string, interval time.Duration, sooner <-chan struct{}, do func(context.Context) error) {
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

// Poll renews the lease, and has every stream looked at whose wake time has passed. Calls must not overlap.
func (c *Controller) Poll(ctx context.Context) error {
	own, gained, err := c.renew(ctx)
	if err != nil {
		return err
	}
	c.logs.visitDue(own)
	// A shard's work in progress is taken up all at once: its effects may have died with another process.
	if c.unrecovered = (c.unrecovered | gained) & own; c.unrecovered != 0 {
		if err := c.wake(ctx, c.unrecovered, workflow.Beat, 0); err != nil {
			return err
		}
		c.unrecovered = 0
	} else if err := c.wake(ctx, own, 0, duePerPoll); err != nil {
		return err
	}
	for _, s := range c.takeStalled() {
		c.queueLook(s)
	}
	return nil
}

// takeStalled leaves the streams that are still set aside.
func (c *Controller) takeStalled() (ready []*stream) {
	now := c.Store.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	var aside []*stream
	for _, s := range c.stalled {
		if s.asideUntil.After(now) {
			aside = append(aside, s)
		} else {
			ready = append(ready, s)
		}
	}
	c.stalled = aside
	return ready
}

// wake with a horizon is a take-over, after which nothing that was known of the pods is trusted.
func (c *Controller) wake(ctx context.Context, shards events.Shards, horizon time.Duration, limit int) error {
	due, err := c.Store.Due(ctx, shards, horizon, limit)
	now := c.Store.Now()
	for _, head := range due {
		c.post(head.Stream, func(mail *mailbox) {
			if !mail.due && !head.WakeAt.After(now) {
				c.Meter.Woke(now.Sub(head.WakeAt))
			}
			mail.due, mail.nudges, mail.version = true, max(mail.nudges, head.Nudges), max(mail.version, head.Version)
			if horizon > 0 {
				mail.hints = append(mail.hints, workflow.Recheck{})
			}
		})
	}
	return err
}

// Hear takes another replica's news.
func (c *Controller) Hear(news News) {
	if own, _ := c.Shards(); news.Due&own != 0 {
		select {
		case c.pollNow <- struct{}{}:
		default:
		}
	}
}

// PodChanged passes on a change that means something to a step.
func (c *Controller) PodChanged(before, after *corev1.Pod) {
	c.logs.notice(after)
	seen := pod.Observe(after)
	if before != nil {
		if earlier := pod.Observe(before); earlier.Same(seen) || (earlier.UID == seen.UID && earlier.End.Phase != "") {
			return
		} else if earlier.UID != seen.UID {
			c.PodRemoved(before)
		}
	}
	c.tell(after, workflow.PodSeen{Observation: seen})
}

// PodRemoved has a pod asked for that went before its step had ended.
func (c *Controller) PodRemoved(last *corev1.Pod) {
	if seen := pod.Observe(last); !seen.End.Exited {
		c.tell(last, workflow.PodSeen{Observation: seen}, workflow.PodMissed{Name: last.Name})
	}
}

func (c *Controller) tell(about *corev1.Pod, inputs ...workflow.Input) {
	if owner := pod.RefOf(about).Owner; c.isAssigned(owner.UID) {
		c.post(events.Stream{UID: owner.UID, Namespace: owner.Namespace}, func(mail *mailbox) {
			mail.hints, mail.since = append(mail.hints, inputs...), cmp.Or(mail.since, c.Store.Now())
		})
	}
}

func (c *Controller) head(ctx context.Context, uid string) (Head, error) {
	heads, err := c.Store.Heads(ctx, uid)
	if err == nil && len(heads) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return Head{}, err
	}
	return heads[0], nil
}

// commit appends, and then tells whoever listens and whoever must look.
func (c *Controller) commit(ctx context.Context, changes ...Change) error {
	began, appended := c.Store.Now(), 0
	for _, change := range changes {
		appended += len(change.Records)
	}
	err := c.Store.Append(ctx, changes...)
	if c.Meter.Appended(c.Store.Now().Sub(began), appended, err); err != nil {
		return err
	}
	var news News
	for _, change := range changes {
		for _, record := range change.Records {
			logRecord(c.Log, change.Stream, record)
		}
		if len(change.Records) > 0 {
			if news.Changed = append(news.Changed, change.Stream); c.Committed != nil {
				c.Committed(change)
			}
		}
		news.Due |= c.prompt(change, began)
	}
	if (news.Due != 0 || len(news.Changed) > 0) && c.Replicas() > 1 {
		c.Peers.Tell(news)
	}
	return nil
}

// prompt has the streams that a change has made due looked at, without waiting for a poll. It gives the shards of
// those that are another replica's.
func (c *Controller) prompt(change Change, now time.Time) (elsewhere events.Shards) {
	due := change.Nudge
	if moment.Reached(change.WakeAt, now) {
		due = append(slices.Clip(due), change.Stream.UID)
	}
	for _, uid := range due {
		if c.holds(uid) {
			c.post(events.Stream{UID: uid, Namespace: change.Stream.Namespace}, func(mail *mailbox) { mail.due = true })
		} else {
			elsewhere |= 1 << events.ShardOf(uid)
		}
	}
	return elsewhere
}

// untilNoConflict repeats an attempt that lost to another writer.
func untilNoConflict(ctx context.Context, attempt func() error) error {
	for {
		if err := attempt(); !errors.Is(err, ErrConflict) || ctx.Err() != nil {
			return err
		}
	}
}
