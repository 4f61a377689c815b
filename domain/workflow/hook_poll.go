package workflow

import (
	"regexp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
)

// hookPoll has hooks evaluated again that can come true while their owner does not move. It leaves no record: a
// process that has just loaded the workflow looks at all its hooks, and so takes the polling up.
type hookPoll struct {
	owners queue[*Node]
	at     time.Time
}

// changesUnseen matches an expression that reads the clock, or what steps anywhere in the workflow add to.
var changesUnseen = regexp.MustCompile(`\bworkflow\W+(duration|failures|outputs)\b|\b(now|ago)\b`)

// pollsPerAge makes a hook late by about a hundredth of its owner's age, so that a long wait costs no more than the Beat.
const pollsPerAge = 100

func (d *decision) pollIfChanging(owner *Node, hook spec.Hook) {
	if owner.Finished() || !changesUnseen.MatchString(hook.Expression) {
		return
	}
	age := min(d.now.Sub(owner.StartedAt), d.now.Sub(d.StartedAt))
	interval := min(max(time.Second, (age/pollsPerAge).Truncate(time.Second)), Beat)
	d.hookPoll.owners.add(owner)
	d.hookPoll.at = moment.Earliest(d.hookPoll.at, d.now.Add(interval))
}

func (s *State) hasPolledHook(n *Node) bool {
	handlers := s.handlersOf(n)
	isPolled := func(name string) bool { return changesUnseen.MatchString(handlers.Hook(name).Expression) }
	return n.awaitsHooks && !n.Finished() && slices.ContainsFunc(s.hookNames(n), isPolled)
}

func (d *decision) pollHooks() {
	if !moment.Reached(d.hookPoll.at, d.now) {
		return
	}
	for owner := range d.hookPoll.owners.all() {
		if !owner.isOver() {
			d.agenda.add(owner)
		}
	}
	d.hookPoll = hookPoll{}
}
