package lock

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// State is a lock's history, folded. It is also its own checkpoint.
type State struct {
	Stream    events.Stream
	Version   int
	CreatedAt time.Time

	Holders []*Entry
	// Queue is in the order of service: by priority, then by the workflow's age, then by the request's.
	Queue []*Entry

	// Reading is nil while the limit has not been read. Stored is a database semaphore's limit.
	Reading *events.LimitRead
	Stored  *int
	// Corrupt says why the history cannot be read.
	Corrupt string
	// Tip is the caller's; it is not from the history.
	Tip events.Tip `json:"-"`

	// entries are the claims by their tickets, and entryBytes about what they take. index makes both.
	entries    map[events.Ticket]*Entry
	entryBytes int
}

// Entry is a request that waits or holds, and since when.
type Entry struct {
	events.Claim
	Since time.Time
}

// New is the state of a stream before its first event.
func New(stream events.Stream) *State { return &State{Stream: stream} }

// Name is the lock's.
func (s *State) Name() Name { return NameOf(s.Stream) }

// Idle reports whether nobody holds the lock or waits for it.
func (s *State) Idle() bool { return len(s.Holders)+len(s.Queue) == 0 }

// Apply folds one record in.
func (s *State) Apply(record events.Record) {
	s.Version, s.CreatedAt = record.Version, cmp.Or(s.CreatedAt, record.Time)
	switch e := record.Event.(type) {
	case events.ClaimQueued:
		entry := &Entry{Claim: e.Claim, Since: record.Time}
		at, _ := slices.BinarySearchFunc(s.Queue, entry, servedFirst)
		s.index()[e.Ticket], s.Queue = entry, slices.Insert(s.Queue, at, entry)
		s.entryBytes += entry.size()
	case events.ClaimGranted:
		entry := s.index()[e.Ticket]
		wasQueued := s.dequeue(entry)
		if wasQueued {
			entry.Since = record.Time
			s.Holders = append(s.Holders, entry)
		}
	case events.ClaimEnded:
		entry := s.index()[e.Ticket]
		wasQueued := s.dequeue(entry)
		if !wasQueued {
			s.Holders = slices.DeleteFunc(s.Holders, func(holder *Entry) bool { return holder == entry })
		}
		delete(s.entries, e.Ticket)
		s.entryBytes -= entry.size()
		if s.Idle() {
			s.Reading = nil
		}
	case events.LimitRead:
		s.Reading = &e
	case events.LimitSet:
		s.Stored = e.Limit
	case events.Checkpoint:
		s.restore(e)
	case events.Unreadable:
		s.Corrupt = cmp.Or(s.Corrupt, fmt.Sprintf("event %d (%s) cannot be read: %s", record.Version, e.Type, e.Cause))
	}
}

func (s *State) index() map[events.Ticket]*Entry {
	if s.entries == nil {
		s.entries, s.entryBytes = map[events.Ticket]*Entry{}, 0
		for _, entry := range slices.Concat(s.Holders, s.Queue) {
			s.entries[entry.Ticket] = entry
			s.entryBytes += entry.size()
		}
	}
	return s.entries
}

// servedFirst is one order for all locks, so that the first request of all is first wherever it waits.
func servedFirst(a, b *Entry) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.SubmittedAt.Compare(b.SubmittedAt),
		cmp.Compare(a.Workflow, b.Workflow), cmp.Compare(a.Request, b.Request))
}

// Place counts from 1, and is 0 for a request that is not in the queue.
func (s *State) Place(ticket events.Ticket) int {
	if entry := s.index()[ticket]; entry != nil {
		if at, queued := slices.BinarySearchFunc(s.Queue, entry, servedFirst); queued {
			return at + 1
		}
	}
	return 0
}

func (s *State) dequeue(entry *Entry) bool {
	if entry == nil {
		return false
	}
	place := s.Place(entry.Ticket)
	if place == 1 {
		s.Queue = s.Queue[1:]
	} else if place > 1 {
		s.Queue = slices.Delete(s.Queue, place-1, place)
	}
	return place > 0
}
