// Package ordered has the set that the rules keep their queues in, so that they are walked in the same order each time.
package ordered

import "iter"

// Set remembers the order of arrival. Its zero value is empty.
type Set[T comparable] struct {
	links      map[T]*link[T]
	head, tail *link[T]
}

type link[T comparable] struct {
	value          T
	previous, next *link[T]
}

// Len counts the values.
func (s *Set[T]) Len() int { return len(s.links) }

// Has reports whether value is in the set.
func (s *Set[T]) Has(value T) bool { return s.links[value] != nil }

// Add puts value last, unless it is there already.
func (s *Set[T]) Add(value T) {
	if !s.Has(value) {
		s.insert(&link[T]{value: value, previous: s.tail})
	}
}

// AddFirst puts value first, wherever it was.
func (s *Set[T]) AddFirst(value T) {
	s.Remove(value)
	s.insert(&link[T]{value: value, next: s.head})
}

func (s *Set[T]) insert(added *link[T]) {
	if s.links == nil {
		s.links = map[T]*link[T]{}
	}
	s.links[added.value] = added
	*s.after(added.previous), *s.before(added.next) = added, added
}

// Remove takes value out, if it is there.
func (s *Set[T]) Remove(value T) {
	if removed := s.links[value]; removed != nil {
		*s.after(removed.previous), *s.before(removed.next) = removed.next, removed.previous
		delete(s.links, value)
	}
}

// after is the pointer to what follows l, and before to what precedes it. nil stands for the set's ends.
func (s *Set[T]) after(l *link[T]) **link[T] {
	if l == nil {
		return &s.head
	}
	return &l.next
}

func (s *Set[T]) before(l *link[T]) **link[T] {
	if l == nil {
		return &s.tail
	}
	return &l.previous
}

// First is the oldest value. The set must not be empty.
func (s *Set[T]) First() T { return s.head.value }

// Pop takes the first value out.
func (s *Set[T]) Pop() T {
	value := s.First()
	s.Remove(value)
	return value
}

// All allows the value in hand to be removed.
func (s *Set[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for l := s.head; l != nil; l = l.next {
			if !yield(l.value) {
				return
			}
		}
	}
}
