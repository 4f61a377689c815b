package lock

import (
	"slices"

	"github.com/wakeline/wakeline/events"
)

// undo is what a transaction has changed of a lock, so that losing a race costs no fold.
type undo struct {
	// before is a shallow copy, with holders of its own. Its queue and its index are not kept.
	before State
	claims map[events.Ticket]claimBefore
}

// claimBefore has a nil entry for a claim that the lock did not have.
type claimBefore struct {
	entry     *Entry
	value     Entry
	wasQueued bool
}

func newUndo(s *State) undo {
	s.index()
	before := *s
	before.Holders = slices.Clone(s.Holders)
	return undo{before: before, claims: map[events.Ticket]claimBefore{}}
}

// note comes before the event is applied.
func (u *undo) note(s *State, event events.Event) {
	var ticket events.Ticket
	switch e := event.(type) {
	case events.ClaimQueued:
		ticket = e.Ticket
	case events.ClaimGranted:
		ticket = e.Ticket
	case events.ClaimEnded:
		ticket = e.Ticket
	default:
		return
	}
	if _, isNoted := u.claims[ticket]; isNoted {
		return
	}
	before := claimBefore{entry: s.index()[ticket], wasQueued: s.Place(ticket) > 0}
	if before.entry != nil {
		before.value = *before.entry
	}
	u.claims[ticket] = before
}

func (u *undo) restore(s *State) {
	for ticket, before := range u.claims {
		s.dequeue(s.index()[ticket])
		delete(s.entries, ticket)
		if before.entry == nil {
			continue
		}
		*before.entry, s.entries[ticket] = before.value, before.entry
		if before.wasQueued {
			at, _ := slices.BinarySearchFunc(s.Queue, before.entry, servedFirst)
			s.Queue = slices.Insert(s.Queue, at, before.entry)
		}
	}
	u.before.Queue, u.before.entries = s.Queue, s.entries
	*s = u.before
}
