package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// schedule has the nodes that may be able to move, now or at some time.
type schedule struct {
	// agenda has the nodes that may be able to move, and starved those that wait for spec.parallelism or for the
	// workflow to be resumed.
	agenda, starved ordered.Set[*Node]
	timers          timers
}

func (sc *schedule) forgetStarved() { sc.starved = ordered.Set[*Node]{} }

// enqueue puts a node on the agenda, last.
func (sc *schedule) enqueue(n *Node) { sc.agenda.Add(n) }

func (sc *schedule) enqueueFirst(n *Node) { sc.agenda.AddFirst(n) }

func (sc *schedule) dequeue(n *Node) { sc.agenda.Remove(n) }

// starve has a node wait for spec.parallelism, or for the workflow to be resumed.
func (sc *schedule) starve(n *Node) { sc.starved.Add(n) }

// enqueueBetweenGroups is for the Steps nodes that a suspension has kept from their next group, which needs no room.
func (sc *schedule) enqueueBetweenGroups() {
	for n := range sc.starved.All() {
		if n.Type == events.NodeSteps && n.unfinished == 0 {
			sc.agenda.Add(n)
		}
	}
}

// takeNext takes the node whose turn it is off the agenda, the timers or, with feedsStarved, the starved. It gives nil if
// none can move.
func (sc *schedule) takeNext(now time.Time, feedsStarved bool) *Node {
	switch {
	case sc.agenda.Len() > 0:
		return sc.agenda.Pop()
	case moment.Reached(sc.timers.next(), now):
		due := sc.timers[0]
		sc.timers.set(due, time.Time{})
		return due
	case feedsStarved:
		return sc.starved.Pop()
	}
	return nil
}

func (sc *schedule) touchUnfinished(n *Node) {
	if !n.isOver() {
		sc.touch(n)
		for _, child := range n.Children {
			sc.touchUnfinished(child)
		}
	}
}

// touch gives the node another turn, now and at its next timer.
func (sc *schedule) touch(n *Node) {
	sc.timers.set(n, n.timer())
	if n.isOver() {
		sc.agenda.Remove(n)
		sc.starved.Remove(n)
	} else {
		sc.agenda.Add(n)
	}
}
