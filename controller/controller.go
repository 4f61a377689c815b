// Package controller is Wakeline's one loop: load a stream, decide, append, act.
//
// A stream is looked at when a user commands, a pod changes, an effect ends or its wake time passes.
// Only the last is relied on. Any number of controllers may run at once: the store's version check
// lets one of them append, and effects can be repeated.
package controller

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/lock"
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
	Pods     pod.Settings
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
	stalled   []*stream
	recovered bool

	locks lockCache
	// quiet has, for each namespace, when its default repository was last seen not to archive logs.
	quiet *lru.Cache[string, time.Time]
}

// New makes a controller. Nothing moves until its executor runs, and no timer fires without Run or Poll.
func New(config Config) *Controller {
	c := &Controller{Config: config, busy: map[string]*stream{}}
	// These fail only for a size below 1.
	c.idle, _ = simplelru.NewLRU[string, *stream](cachedStreams, nil)
	c.locks.states, _ = simplelru.NewLRU[string, *lock.State](cachedStreams, nil)
	c.quiet, _ = lru.New[string, time.Time](cachedStreams)
	return c
}

// Run polls and sweeps until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { c.repeat(ctx, "poll for due streams", pollInterval, c.Poll) })
	loops.Go(func() { c.repeat(ctx, "sweep", sweepInterval, c.Sweep) })
	loops.Wait()
}

// repeat logs a failure when it begins and when it ends, not each time.
func (c *Controller) repeat(ctx context.Context, what string, interval time.Duration, do func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
		call, cancel := context.WithTimeout(ctx, max(callTimeout, interval))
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
		}
	}
}

// Poll has every stream looked at whose wake time has passed. Calls must not overlap.
func (c *Controller) Poll(ctx context.Context) error {
	// The first poll takes all work in progress at once: its effects may have died with another process.
	within, limit := time.Duration(0), duePerPoll
	if !c.recovered {
		within, limit = workflow.Beat, 0
	}
	due, err := c.Store.Due(ctx, within, limit)
	if err != nil {
		return err
	}
	c.recovered = true
	for _, head := range due {
		c.post(head.Stream.UID, func(mail *mailbox) { mail.due, mail.nudges = true, max(mail.nudges, head.Nudges) })
	}
	c.mu.Lock()
	stalled := c.stalled
	c.stalled = nil
	c.mu.Unlock()
	for _, s := range stalled {
		c.Executor.Go(LaneLooks, func(ctx context.Context) { c.look(ctx, s) })
	}
	return nil
}

// PodChanged passes on a change that means something to a step.
func (c *Controller) PodChanged(before, after *corev1.Pod) {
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
	c.post(pod.RefOf(about).Owner.UID, func(mail *mailbox) { mail.hints = append(mail.hints, inputs...) })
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

// commit appends, and then tells whoever listens.
func (c *Controller) commit(ctx context.Context, changes ...Change) error {
	if err := c.Store.Append(ctx, changes...); err != nil {
		return err
	}
	for _, change := range changes {
		for _, record := range change.Records {
			logRecord(c.Log, change.Stream, record)
		}
		if c.Committed != nil && len(change.Records) > 0 {
			c.Committed(change)
		}
	}
	return nil
}

// untilNoConflict repeats an attempt that lost to another writer.
func untilNoConflict(ctx context.Context, attempt func() error) error {
	for {
		if err := attempt(); !errors.Is(err, ErrConflict) || ctx.Err() != nil {
			return err
		}
	}
}
