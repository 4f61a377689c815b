package lock

import (
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/events"
)

// Business is what one commit of a workflow has to do with its locks. None of it depends on how they stand, so it can
// be done again, after another writer has got in first, without deciding the workflow again.
type Business struct {
	// Workflow is its UID, and Usable are the namespaces whose locks it may have.
	Workflow string
	Usable   []string
	// Taken are the claims whose grant it records, Ended those that it gives up, and Asked those that it queues.
	Taken, Ended, Asked []events.Claim
	// Moved names the locks that have nudged it.
	Moved []string
	// Waits reports whether its own history has a request as waiting.
	Waits func(request int) bool
}

// Locks names those that must be open for it.
func (b *Business) Locks() []string {
	names := slices.Clone(b.Moved)
	for _, claim := range slices.Concat(b.Taken, b.Ended, b.Asked) {
		names = append(names, claim.Locks...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Unopened gives the workflow's claims whose turn has come at a lock that has moved, and that want others which are
// not open. They must be among Asked.
func (t *Transaction) Unopened(b *Business) (claims []events.Claim) {
	isClosed := func(name string) bool { return t.byName[name] == nil }
	for _, claim := range t.turnsOf(b) {
		if slices.ContainsFunc(claim.Locks, isClosed) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// turnsOf gives the claims that wait by the workflow's account, and for which a lock that has moved has an answer.
func (t *Transaction) turnsOf(b *Business) (claims []events.Claim) {
	for _, name := range b.Moved {
		for _, entry := range t.byName[name].Front() {
			if entry.Workflow == b.Workflow && b.Waits(entry.Request) {
				claims = append(claims, entry.Claim)
			}
		}
	}
	return claims
}

// Confirms reports whether the locks have granted all that the workflow takes. They have, unless the store has lost
// commits.
func (t *Transaction) Confirms(b *Business) bool {
	return !slices.ContainsFunc(b.Taken, func(claim events.Claim) bool { return !t.isHeldBy(claim) })
}

func (t *Transaction) isHeldBy(claim events.Claim) bool {
	return !slices.ContainsFunc(claim.Locks, func(name string) bool { return !t.byName[name].IsHeldBy(claim.Ticket) })
}

// Enter ends and queues a workflow's claims. Answer comes once every workflow of the transaction has entered, so that
// the order among them is the queue's.
func (t *Transaction) Enter(b *Business) {
	for _, claim := range b.Ended {
		t.End(claim)
	}
	for _, claim := range b.Asked {
		if t.Refusal(claim, b.Usable) == "" {
			t.Queue(claim)
		}
	}
}

// Answer grants what can be granted. It answers the workflows that have entered, and any other whose claim on a single
// lock it has granted. A claim on several is granted when its own workflow asks, since that opens them all.
func (t *Transaction) Answer(entered ...*Business) (answers []Answer) {
	for _, open := range t.open {
		for _, claim := range open.grantSingles() {
			answers = append(answers, Answer{Claim: claim, Granted: true})
		}
	}
	isAnswered := map[events.Ticket]bool{}
	for _, answer := range answers {
		isAnswered[answer.Claim.Ticket] = true
	}
	for _, b := range entered {
		for _, claim := range slices.Concat(t.turnsOf(b), b.Asked) {
			// One whose turn has only just come may want a lock that is not open. It is nudged.
			if !isAnswered[claim.Ticket] && t.hasOpen(claim.Locks) {
				isAnswered[claim.Ticket] = true
				answers = append(answers, t.answer(claim, b.Usable))
			}
		}
	}
	return answers
}

func (t *Transaction) hasOpen(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return t.byName[name] == nil })
}

// answer has the workflow nudged for a grant or a refusal, so that it asks again if the answer is lost.
func (t *Transaction) answer(claim events.Claim, usable []string) Answer {
	answer := Answer{Claim: claim, Granted: t.isHeldBy(claim)}
	if !answer.Granted {
		answer.Refusal = t.Refusal(claim, usable)
	}
	if !answer.Granted && answer.Refusal == "" {
		if blocker := t.Blocker(claim); blocker != nil {
			answer.Wait = blocker.WaitMessage()
			return answer
		}
		t.Grant(claim)
		answer.Granted = true
	}
	t.byName[claim.Locks[0]].nudge(claim.Workflow)
	return answer
}

// Refusal says why a request can never be granted, or nothing.
func (t *Transaction) Refusal(request events.Claim, usable []string) string {
	for _, text := range request.Locks {
		if name := ParseName(text); name.Type != Parallelism && !slices.Contains(usable, name.Namespace) {
			return fmt.Sprintf("lock %s: the operator has not shared the locks of namespace %s", text, name.Namespace)
		}
		if refusal := t.byName[text].Refusal(); refusal != "" {
			return fmt.Sprintf("lock %s: %s", text, refusal)
		}
	}
	// Only a release that had no limit can have recorded such a request. One that it has queued keeps its place.
	if err := CheckCount(len(request.Locks)); err != nil && t.byName[request.Locks[0]].index()[request.Ticket] == nil {
		return "synchronization: " + err.Error()
	}
	return ""
}
