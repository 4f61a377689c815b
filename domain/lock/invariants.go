package lock

import (
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// Violation says which of a lock's invariants the event would break if it came next, or nothing.
func (s *State) Violation(event events.Event) string {
	if s.Corrupt != "" {
		return "" // The state is not known.
	}
	switch e := event.(type) {
	case events.ClaimQueued:
		if s.index()[e.Ticket] != nil {
			return fmt.Sprintf("queues %s, which it has already", describe(e.Ticket))
		}
	case events.ClaimGranted:
		return s.violationByGrant(e.Ticket)
	case events.ClaimEnded:
		if s.index()[e.Ticket] == nil {
			return fmt.Sprintf("ends %s, which neither holds it nor waits for it", describe(e.Ticket))
		}
	}
	return ""
}

func (s *State) violationByGrant(ticket events.Ticket) string {
	limit, known := s.Limit()
	switch {
	case s.Place(ticket) == 0:
		return fmt.Sprintf("grants it to %s, which was not waiting", describe(ticket))
	case !known:
		return fmt.Sprintf("grants it to %s while its limit is not known", s.index()[ticket].Holder)
	case len(s.Holders) >= limit:
		return fmt.Sprintf("grants it to %s, which makes %d holders with a limit of %d",
			s.index()[ticket].Holder, len(s.Holders)+1, limit)
	}
	return ""
}

func describe(ticket events.Ticket) string {
	return fmt.Sprintf("request %d of workflow %s", ticket.Request, ticket.Workflow)
}

// IsHeldBy reports whether the lock has the request among its holders.
func (s *State) IsHeldBy(ticket events.Ticket) bool {
	return s.index()[ticket] != nil && s.Place(ticket) == 0
}

// Disagreement says how the open requests of a holder's workflow contradict the lock, or nothing. The request may
// still wait by the workflow's account, which records a grant after the lock has.
func (s *State) Disagreement(holder *Entry, requests history.Locks) string {
	request := requests[holder.Request]
	if request == nil || !slices.Contains(request.Names, s.Name().String()) {
		return fmt.Sprintf("it is held by %s, whose own history has no such request open", holder.Holder)
	}
	return ""
}
