package controller

import (
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// guestFor is how long a replica serves a worker that could not find its pool's, before it has it look again.
	guestFor = time.Minute
	// guestPause is how often it looks for that worker's steps without having had news.
	guestPause = 2 * time.Second
	// forgetCallerAfter outlasts a call that waits, and one that has died without a word.
	forgetCallerAfter = 3 * protocol.LongestWait
)

// poolCallers are the workers of one pool that have called this replica.
type poolCallers struct {
	byUID map[string]*workerLine
	// idle are those that wait with room for a step. The last to come is the first to be woken, so that a pool which is
	// too large shrinks.
	idle []*workerLine
	// ranIn has the worker that remembers an attempt.
	ranIn map[protocol.Attempt]string
}

// workerLine is one worker's series of calls.
type workerLine struct {
	uid      string
	sequence int64
	calledAt time.Time
	leaving  bool
	// recalledIn is the board's epoch in which it last said what it has run.
	recalledIn string
	// guestUntil is set at a replica that does not have its pool.
	guestUntil time.Time
	// woken is closed when a call that waits should try again.
	woken chan struct{}
	// isTaking is set while one of its calls may be given steps, and wasPassedOver if another could not meanwhile.
	isTaking, wasPassedOver bool
	// It has taken steps of the workflow stayedWith, and no other, since stayedSince.
	stayedWith  string
	stayedSince time.Time
}

func (c *poolCallers) isEmpty() bool { return len(c.byUID) == 0 }

func (c *poolCallers) lineOf(uid string) *workerLine {
	if line := c.byUID[uid]; line != nil {
		return line
	}
	if c.byUID == nil {
		c.byUID = map[string]*workerLine{}
	}
	c.byUID[uid] = &workerLine{uid: uid, woken: make(chan struct{})}
	return c.byUID[uid]
}

func (c *poolCallers) wakeLine(line *workerLine) {
	close(line.woken)
	line.woken = make(chan struct{})
	c.idle = slices.DeleteFunc(c.idle, func(other *workerLine) bool { return other == line })
}

func (c *poolCallers) wake(uids []string) {
	for _, uid := range uids {
		if line := c.byUID[uid]; line != nil {
			c.wakeLine(line)
		}
	}
}

func (c *poolCallers) wakeAll() {
	for _, line := range c.byUID {
		c.wakeLine(line)
	}
}

// wakeIdle wakes a worker for each of that many steps, and says how many are left without.
func (c *poolCallers) wakeIdle(steps int) (unserved int) {
	for ; steps > 0 && len(c.idle) > 0; steps-- {
		c.wakeLine(c.idle[len(c.idle)-1])
	}
	return steps
}

func (c *poolCallers) markIdle(line *workerLine) {
	if !slices.Contains(c.idle, line) {
		c.idle = append(c.idle, line)
	}
}

func (c *poolCallers) remember(line *workerLine, recall protocol.Recall) {
	line.recalledIn = recall.Asked
	for _, attempt := range recall.Attempts {
		if c.ranIn == nil {
			c.ranIn = map[protocol.Attempt]string{}
		}
		c.ranIn[attempt] = line.uid
	}
}

func (c *poolCallers) forget(uid string) {
	if line := c.byUID[uid]; line != nil {
		c.wakeLine(line)
		delete(c.byUID, uid)
		maps.DeleteFunc(c.ranIn, func(_ protocol.Attempt, worker string) bool { return worker == uid })
	}
}

func (c *poolCallers) forgetSilent(now time.Time) {
	for uid, line := range c.byUID {
		if now.Sub(line.calledAt).Abs() > forgetCallerAfter && !line.isTaking {
			c.forget(uid)
		}
	}
}

func (c *poolCallers) isLeaving(uid string) bool { return c.byUID[uid] != nil && c.byUID[uid].leaving }

func (c *poolCallers) hasRecalled(uid, epoch string) bool {
	return c.byUID[uid] != nil && c.byUID[uid].recalledIn == epoch
}
