package workflow

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

// locksPerCommit cuts a fan-out over many locks into commits.
const locksPerCommit = 256

// LockBusiness gives what the commit of the last decisions has to do with locks, or nil. A release must reach them in
// the transaction that records it. isDue says that the wake time has passed, and nudgedBy has the UIDs of the streams
// whose nudges the commit will count as heard. Call it before NextWake.
func (s *State) LockBusiness(now time.Time, isDue bool, nudgedBy []string) *lock.Business {
	lr := &s.locks
	if s.Halted != "" {
		return nil
	}
	if isDue && now.Sub(lr.askedAllAt) >= moment.SafetyBeat/2 {
		lr.askAllAgain(now)
	}
	business := &lock.Business{
		Workflow: s.Stream.UID, Taken: lr.taken, Ended: lr.ended, Asked: lr.takeUnasked(), Waits: lr.waits,
	}
	for _, uid := range nudgedBy {
		if name, isAwaited := lr.awaitedByUID[uid]; isAwaited && !slices.Contains(business.Moved, name) {
			business.Moved = append(business.Moved, name)
		}
	}
	lr.taken, lr.ended = nil, nil
	if len(business.Taken)+len(business.Ended)+len(business.Asked)+len(business.Moved) == 0 {
		return nil
	}
	return business
}

// LocksLeftBehind gives the UIDs of those that an abandoned workflow may still hold or wait for. Those that
// have nudged it are among them, in case its request is what cannot be read.
func (s *State) LocksLeftBehind(nudgedBy []string) (uids []string) {
	if !s.halt.abandoned {
		return nil
	}
	uids = slices.DeleteFunc(slices.Clone(nudgedBy), func(uid string) bool { return uid == s.Stream.UID })
	names := slices.Clone(s.locks.unfolded)
	for c := range s.locks.open.All() {
		names = append(names, c.Locks...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		uids = append(uids, lock.ParseName(name).Stream().UID)
	}
	return uids
}

func (lr *lockRequests) hasUnsettled() bool {
	return lr.unasked.Len()+len(lr.taken)+len(lr.ended) > 0 && lr.run.Halted == ""
}

// hasFullCommit reports whether the decision has released as many locks as one commit should open.
func (lr *lockRequests) hasFullCommit() bool {
	locks := 0
	for _, claim := range lr.ended {
		locks += len(claim.Locks)
	}
	return locks >= locksPerCommit
}

func (lr *lockRequests) askAllAgain(now time.Time) {
	lr.askedAllAt = now
	for c := range lr.open.All() {
		if lr.waits(c.Request) {
			lr.unasked.Add(c)
		}
	}
}

// takeUnasked leaves a request among them until the history has an answer to it.
func (lr *lockRequests) takeUnasked() (claims []events.Claim) {
	opened := map[string]bool{}
	for c := range lr.unasked.All() {
		if len(opened) >= locksPerCommit {
			break
		}
		for _, name := range c.Locks {
			opened[name] = true
		}
		claims = append(claims, c.Claim)
		if c.awaited {
			lr.unasked.Remove(c)
		}
	}
	return claims
}

func (lr *lockRequests) waits(request int) bool {
	c := lr.byRequest[request]
	return c != nil && !c.Held && !c.refused
}

// LocksAnswered is what locks have said to the workflow's requests, in transactions that are committed.
type LocksAnswered []lock.Answer

func (answers LocksAnswered) decide(s *State) {
	for _, answer := range answers {
		s.take(lockAnswered{Request: answer.Claim.Request, Granted: answer.Granted, Refusal: answer.Refusal, Wait: answer.Wait})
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
		c.refused = true // Its release may be some way off.
		s.locks.unasked.Remove(c)
		s.finisher.refuseLocks(c, i.Refusal)
	case i.Granted:
		s.locks.acquire(c)
	case !c.awaited:
		s.journal.Emit(events.LockAwaited{Node: c.nodeName(), Request: c.Request, Message: i.Wait})
	}
}
