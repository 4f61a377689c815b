package workflow

import "iter"

// queue is a set that remembers the order of arrival. Its zero value is empty.
type queue[T comparable] struct {
	links      map[T]*link[T]
	head, tail *link[T]
}

type link[T comparable] struct {
	value          T
	previous, next *link[T]
}

func (q *queue[T]) len() int { return len(q.links) }

func (q *queue[T]) has(value T) bool { return q.links[value] != nil }

// add puts value last, unless it is there already.
func (q *queue[T]) add(value T) {
	if !q.has(value) {
		q.insert(&link[T]{value: value, previous: q.tail})
	}
}

// addFirst puts value first, wherever it was.
func (q *queue[T]) addFirst(value T) {
	q.remove(value)
	q.insert(&link[T]{value: value, next: q.head})
}

func (q *queue[T]) insert(added *link[T]) {
	if q.links == nil {
		q.links = map[T]*link[T]{}
	}
	q.links[added.value] = added
	*q.after(added.previous), *q.before(added.next) = added, added
}

func (q *queue[T]) remove(value T) {
	if removed := q.links[value]; removed != nil {
		*q.after(removed.previous), *q.before(removed.next) = removed.next, removed.previous
		delete(q.links, value)
	}
}

// after is the pointer to what follows l, and before to what precedes it. nil stands for the queue's ends.
func (q *queue[T]) after(l *link[T]) **link[T] {
	if l == nil {
		return &q.head
	}
	return &l.next
}

func (q *queue[T]) before(l *link[T]) **link[T] {
	if l == nil {
		return &q.tail
	}
	return &l.previous
}

func (q *queue[T]) first() T { return q.head.value }

func (q *queue[T]) pop() T {
	value := q.first()
	q.remove(value)
	return value
}

// all allows the value in hand to be removed.
func (q *queue[T]) all() iter.Seq[T] {
	return func(yield func(T) bool) {
		for l := q.head; l != nil; l = l.next {
			if !yield(l.value) {
				return
			}
		}
	}
}
