package controller

import (
	"fmt"
	"sync"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/workflow"
)

const (
	// longCall is how long a call may take, and an effect wait, before the history says why.
	longCall = 5 * time.Second
	// longCallMemory bridges the gap between calls that time out together and those that follow them.
	longCallMemory = 15 * time.Second
)

// slowCalls knows in which namespaces the calls of a work queue take long, as under an admission webhook that hangs.
type slowCalls struct {
	clock clock

	mu       sync.Mutex
	underWay map[Place]map[*call]struct{}
	// lastLong has the latest long call that has ended.
	lastLong map[Place]*call
}

type call struct {
	// what is the kind of effect, or the lookup that was made for it.
	what             string
	beganAt, endedAt time.Time
	failure          string
}

func newSlowCalls(clock clock) *slowCalls {
	return &slowCalls{clock: clock, underWay: map[Place]map[*call]struct{}{}, lastLong: map[Place]*call{}}
}

// begin notes a call, until end is told how it went.
func (c *slowCalls) begin(namespace string, effect workflow.Effect, action workflow.Action) (end func(error)) {
	place, made := placeOf(namespace, effect.Kind), &call{what: string(effect.Kind), beganAt: c.clock.Now()}
	if _, looksUp := action.(workflow.ReadEntrypoint); looksUp {
		made.what = "ReadEntrypoint"
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.underWay[place] == nil {
		c.underWay[place] = map[*call]struct{}{}
	}
	c.underWay[place][made] = struct{}{}
	return func(err error) { c.end(place, made, effect, err) }
}

func (c *slowCalls) end(place Place, made *call, effect workflow.Effect, err error) {
	now := c.clock.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.underWay[place], made)
	if len(c.underWay[place]) == 0 {
		delete(c.underWay, place)
	}
	if now.Sub(made.beganAt) >= longCall {
		made.endedAt, c.lastLong[place] = now, made
		if err != nil {
			made.failure = expression.Abbreviate(effect.Unnamed(errorText(err)))
		}
	} else if last := c.lastLong[place]; last != nil && !last.isRecent(now) {
		delete(c.lastLong, place)
	}
}

func (c *call) isRecent(now time.Time) bool { return now.Sub(c.endedAt).Abs() <= longCallMemory }

// reason says why a namespace's effects of a kind are held up, or nothing.
func (c *slowCalls) reason(namespace string, kind workflow.EffectKind, now time.Time) string {
	const slow = "this namespace's calls are slow: "
	place := placeOf(namespace, kind)
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.lastLong[place]; last != nil && last.isRecent(now) {
		took := fmt.Sprintf("%s%s took %.0f s", slow, last.what, last.endedAt.Sub(last.beganAt).Seconds())
		if last.failure != "" {
			took += ", and failed: " + last.failure
		}
		return took
	}
	var what string
	for made := range c.underWay[place] {
		if now.Sub(made.beganAt) >= longCall {
			what = max(what, made.what) // Any would do, if it is the same each time.
		}
	}
	if what == "" {
		return ""
	}
	return fmt.Sprintf("%s%s has had no answer for over %.0f s", slow, what, longCall.Seconds())
}
