package lock

import "github.com/wakeline/wakeline/events"

// Checkpoint is all in the state that its claims have made, for a history that is to lose their events.
func (s *State) Checkpoint() *events.LockCheckpoint {
	return &events.LockCheckpoint{Holders: claimsOf(s.Holders), Queue: claimsOf(s.Queue), Reading: s.Reading}
}

func (s *State) restore(saved events.Checkpoint) {
	s.CreatedAt, s.Reading = saved.CreatedAt, saved.Lock.Reading
	s.Holders, s.Queue, s.entries = entriesOf(saved.Lock.Holders), entriesOf(saved.Lock.Queue), nil
}

func claimsOf(entries []*Entry) (claims []events.OpenClaim) {
	for _, entry := range entries {
		claims = append(claims, events.OpenClaim{Claim: entry.Claim, Since: entry.Since})
	}
	return claims
}

func entriesOf(claims []events.OpenClaim) (entries []*Entry) {
	for _, claim := range claims {
		entries = append(entries, &Entry{Claim: claim.Claim, Since: claim.Since})
	}
	return entries
}
