package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/moment"
)

// schedule has the nodes that may be able to move, now or at some time.
type schedule struct {
	// agenda has the nodes that may be able to move, and starved those that wait for spec.parallelism or for the
	// workflow to be resumed.
	agenda, starved queue[*Node]
	timers          timers
}

func (sc *schedule) forgetStarved() { sc.starved = queue[*Node]{} }

// enqueue puts a node on the agenda, last.
func (sc *schedule) enqueue(n *Node) { sc.agenda.add(n) }

func (sc *schedule) enqueueFirst(n *Node) { sc.agenda.addFirst(n) }

func (sc *schedule) dequeue(n *Node) { sc.agenda.remove(n) }

// starve has a node wait for spec.parallelism, or for the workflow to be resumed.
func (sc *schedule) starve(n *Node) { sc.starved.add(n) }

// takeNext takes the node whose turn it is off the agenda, the timers or, with feedsStarved, the starved. It gives nil if
// none can move.
func (sc *schedule) takeNext(now time.Time, feedsStarved bool) *Node {
	switch {
	case sc.agenda.len() > 0:
		return sc.agenda.pop()
	case moment.Reached(sc.timers.next(), now):
		due := sc.timers[0]
		sc.timers.set(due, time.Time{})
		return due
	case feedsStarved:
		return sc.starved.pop()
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

// touch has the node looked at again, now and at its next timer.
func (sc *schedule) touch(n *Node) {
	sc.timers.set(n, n.timer())
	if n.isOver() {
		sc.agenda.remove(n)
		sc.starved.remove(n)
	} else {
		sc.agenda.add(n)
	}
}
