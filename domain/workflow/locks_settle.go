package workflow

import (
	"slices"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

func (lr *lockRequests) hasUnsettled() bool { return lr.unsettled.Len() > 0 && lr.run.Halted == "" }

func (lr *lockRequests) namesToSettle() []string {
	names := lr.awaitedNames()
	for c := range lr.unsettled.All() {
		names = append(names, c.Locks...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (lr *lockRequests) settle(tx *lock.Transaction, queue bool) (fresh []*LockRequest) {
	for c := range lr.unsettled.All() {
		switch {
		case c.released:
			tx.End(c.Claim)
		case !queue:
			continue
		case tx.Refusal(c.Claim) == "":
			tx.Queue(c.Claim)
			fallthrough
		default:
			fresh = append(fresh, c)
		}
		lr.unsettled.Remove(c)
	}
	return fresh
}

// GrantLocks takes the locks whose turn has come. Fresh is what SettleLocks gave.
type GrantLocks struct {
	Locks *lock.Transaction
	Fresh []*LockRequest
}

func (i GrantLocks) decide(s *State) {
	var candidates []*LockRequest
	for _, name := range s.locks.awaitedNames() {
		for _, entry := range i.Locks.Lock(name).Due() {
			if c := s.locks.byRequest[entry.Request]; c != nil && entry.Workflow == s.Stream.UID {
				candidates = append(candidates, c)
			}
		}
	}
	for _, c := range append(candidates, i.Fresh...) {
		if c.Held || c.released {
			continue
		}
		if refusal := i.Locks.Refusal(c.Claim); refusal != "" {
			s.take(lockAnswered{Request: c.Request, Refusal: refusal})
		} else if blocker := i.Locks.Blocker(c.Claim); blocker == nil {
			i.Locks.Grant(c.Claim)
			s.take(lockAnswered{Request: c.Request, Granted: true})
		} else if !c.awaited {
			s.take(lockAnswered{Request: c.Request, Wait: blocker.WaitMessage()})
		}
	}
}

// lockAnswered is what the locks' own streams have said of a request.
type lockAnswered struct {
	Request int    `json:"request"`
	Granted bool   `json:"granted,omitzero"`
	Refusal string `json:"refusal,omitzero"`
	Wait    string `json:"wait,omitzero"`
}

func (i lockAnswered) decide(s *State) {
	switch c := s.locks.byRequest[i.Request]; {
	case c == nil || c.Held:
	case i.Refusal != "":
		s.finisher.refuseLocks(c, i.Refusal)
	case i.Granted:
		s.journal.Emit(events.LockAcquired{Node: c.nodeName(), Request: c.Request})
	default:
		s.journal.Emit(events.LockAwaited{Node: c.nodeName(), Request: c.Request, Message: i.Wait})
	}
}
