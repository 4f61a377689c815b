package controller

import (
	"container/heap"
	"sync"
	"time"

	"github.com/wakeline/wakeline/events"
)

// reminders are the times at which this process next looks at something outside for an attended stream, such as a
// running pod or a semaphore's ConfigMap. Unlike a wake time, one costs no write. They are lost with the process, and
// whoever gains the shard reconciles its attended streams, which sets them again.
type reminders struct {
	mu sync.Mutex
	// inForce has each stream's time. queue may also have times that have been withdrawn.
	inForce map[string]time.Time
	queue   reminderQueue
}

type reminder struct {
	stream events.Stream
	at     time.Time
}

func newReminders() *reminders { return &reminders{inForce: map[string]time.Time{}} }

// set keeps an earlier reminder, whose reconcile sets the next. The zero time withdraws it.
func (r *reminders) set(stream events.Stream, at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier, isSet := r.inForce[stream.UID]
	switch {
	case at.IsZero():
		delete(r.inForce, stream.UID)
	case !isSet || at.Before(earlier):
		r.inForce[stream.UID] = at
		heap.Push(&r.queue, reminder{stream, at})
	}
}

// clear is for before a take-over of every shard.
func (r *reminders) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inForce, r.queue = map[string]time.Time{}, nil
}

// takeDue gives the streams whose time has come, and forgets them.
func (r *reminders) takeDue(now time.Time) (due []events.Stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.queue) > 0 && !r.queue[0].at.After(now) {
		first := heap.Pop(&r.queue).(reminder)
		if r.inForce[first.stream.UID].Equal(first.at) {
			delete(r.inForce, first.stream.UID)
			due = append(due, first.stream)
		}
	}
	return due
}

// next is the zero time if there is none.
func (r *reminders) next() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.inForce) == 0 {
		return time.Time{}
	}
	return r.queue[0].at
}

// reminderQueue is a heap, with the earliest first.
type reminderQueue []reminder

func (q reminderQueue) Len() int           { return len(q) }
func (q reminderQueue) Less(i, j int) bool { return q[i].at.Before(q[j].at) }
func (q reminderQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *reminderQueue) Push(added any)    { *q = append(*q, added.(reminder)) }

func (q *reminderQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
