package workflow

import (
	"regexp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
)

// hookPoll has hooks evaluated again that can come true while their owner does not move. It leaves no record: a
// process that has just loaded the workflow evaluates all its hooks, and so takes the polling up.
type hookPoll struct {
	owners ordered.Set[*Node]
	at     time.Time
}

// changesUnseen matches an expression that reads the clock, or what steps anywhere in the workflow add to.
var changesUnseen = regexp.MustCompile(`\bworkflow\W+(duration|failures|outputs)\b|\b(now|ago)\b`)

// pollsPerAge makes a hook late by about a hundredth of its owner's age, so that a long wait costs no more than the Beat.
const pollsPerAge = 100

func (hk *hooks) pollIfChanging(owner *Node, hook spec.Hook) {
	if owner.Finished() || !changesUnseen.MatchString(hook.Expression) {
		return
	}
	age := min(hk.journal.now.Sub(owner.StartedAt), hk.journal.now.Sub(hk.run.StartedAt))
	interval := min(max(time.Second, (age/pollsPerAge).Truncate(time.Second)), Beat)
	hk.poll.owners.Add(owner)
	hk.poll.at = moment.Earliest(hk.poll.at, hk.journal.now.Add(interval))
}

func (hk *hooks) hasPolledHook(n *Node) bool {
	handlers := hk.handlersOf(n)
	isPolled := func(name string) bool { return changesUnseen.MatchString(handlers.Hook(name).Expression) }
	return n.awaitsHooks && !n.Finished() && slices.ContainsFunc(hk.names(n), isPolled)
}

func (hk *hooks) pollDue() {
	if !moment.Reached(hk.poll.at, hk.journal.now) {
		return
	}
	for owner := range hk.poll.owners.All() {
		if !owner.isOver() {
			hk.schedule.enqueue(owner)
		}
	}
	hk.poll = hookPoll{}
}
