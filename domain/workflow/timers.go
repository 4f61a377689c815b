package workflow

import (
	"container/heap"
	"time"
)

// timers is a heap of the nodes that must have a turn by some time.
type timers []*Node

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].wakeAt.Before(t[j].wakeAt) }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].timerIndex, t[j].timerIndex = i, j
}

func (t *timers) Push(node any) {
	node.(*Node).timerIndex = len(*t)
	*t = append(*t, node.(*Node))
}

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}

// set moves the node's timer. The zero time cancels it.
func (t *timers) set(node *Node, at time.Time) {
	if !node.wakeAt.IsZero() {
		heap.Remove(t, node.timerIndex)
	}
	node.wakeAt = at
	if !at.IsZero() {
		heap.Push(t, node)
	}
}

func (t timers) next() time.Time {
	if len(t) == 0 {
		return time.Time{}
	}
	return t[0].wakeAt
}
