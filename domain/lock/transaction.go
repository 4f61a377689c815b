package lock

import (
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Beat is how often a lock that is in use reads its limit again, and checks that its holders still run.
const Beat = 15 * time.Second

// Transaction has the locks of one commit. It applies events as it goes: if they are not committed, the
// states must be thrown away.
type Transaction struct {
	// Usable are the namespaces whose locks the requester may have.
	Usable []string
	Now    time.Time
	// Writable is the format level that its events may have.
	Writable events.Level

	open   []*Open
	byName map[string]*Open
}

// Open is one lock of a Transaction.
type Open struct {
	*State
	*events.Journal
	wasDue map[*Entry]bool
}

// Add takes a lock as the store has it now.
func (t *Transaction) Add(state *State) *Open {
	open := &Open{State: state, Journal: events.NewJournal(state.Version, t.Now, state.Apply), wasDue: map[*Entry]bool{}}
	for _, entry := range state.Due() {
		open.wasDue[entry] = true
	}
	if t.byName == nil {
		t.byName = map[string]*Open{}
	}
	t.open, t.byName[state.Name().String()] = append(t.open, open), open
	return open
}

// Lock gives one that was added, or nil.
func (t *Transaction) Lock(name string) *Open { return t.byName[name] }

// All are in the order of their adding. A nil transaction has none.
func (t *Transaction) All() []*Open {
	if t == nil {
		return nil
	}
	return t.open
}

// Refusal says why a request can never be granted, or nothing.
func (t *Transaction) Refusal(request events.Claim) string {
	for _, text := range request.Locks {
		if name := ParseName(text); name.Type != Parallelism && !slices.Contains(t.Usable, name.Namespace) {
			return fmt.Sprintf("lock %s: the operator has not shared the locks of namespace %s", text, name.Namespace)
		}
		if refusal := t.byName[text].Refusal(); refusal != "" {
			return fmt.Sprintf("lock %s: %s", text, refusal)
		}
	}
	return ""
}

// Queue puts a request in each of its queues, unless it is there.
func (t *Transaction) Queue(request events.Claim) {
	for _, name := range request.Locks {
		if open := t.byName[name]; open.index()[request.Ticket] == nil {
			open.Emit(events.ClaimQueued{Claim: request})
		}
	}
}

// Blocker gives the first of a queued request's locks that has no room for it, or nil.
func (t *Transaction) Blocker(request events.Claim) *State {
	for _, name := range request.Locks {
		open := t.byName[name]
		if !slices.ContainsFunc(open.Due(), func(entry *Entry) bool { return entry.Ticket == request.Ticket }) {
			return open.State
		}
	}
	return nil
}

// Grant gives a request all of its locks.
func (t *Transaction) Grant(request events.Claim) {
	for _, name := range request.Locks {
		t.byName[name].Emit(events.ClaimGranted{Ticket: request.Ticket})
	}
}

// End takes a request off those of its locks that have it.
func (t *Transaction) End(request events.Claim) {
	for _, name := range request.Locks {
		if open := t.byName[name]; open.index()[request.Ticket] != nil {
			open.Emit(events.ClaimEnded{Ticket: request.Ticket})
		}
	}
}

// Read notes a limit if it is news. A passing problem leaves the last limit in force.
func (o *Open) Read(reading events.LimitRead) {
	_, known := o.Limit()
	isSame := o.Reading != nil && (*o.Reading == reading || o.Reading.Passing && reading.Passing)
	if !isSame && (!reading.Passing || !known) {
		o.Emit(reading)
	}
}

// Front are the requests that the others wait for: the holders, and those whose turn it is.
func (s *State) Front() []*Entry { return slices.Concat(s.Holders, s.Due()) }

// Evict ends the requests of workflows that are over, which only an abandoned one leaves behind.
func (o *Open) Evict(isOver func(workflow string) bool) {
	for _, entry := range o.Front() {
		if isOver(entry.Workflow) {
			o.Emit(events.ClaimEnded{Ticket: entry.Ticket, Reason: "its workflow is over"})
		}
	}
}

// ToNudge gives the workflows whose turn has come in this transaction.
func (o *Open) ToNudge() (workflows []string) {
	for _, entry := range o.Due() {
		if !o.wasDue[entry] {
			workflows = append(workflows, entry.Workflow)
		}
	}
	slices.Sort(workflows)
	return slices.Compact(workflows)
}

// Inspected notes that the lock has just been reconciled.
func (s *State) Inspected(now time.Time) { s.inspectAt = now.Add(Beat) }

// NextWake is when the lock must be reconciled, or the zero time if it is idle. Requests that come and go
// do not put that off.
func (s *State) NextWake(now time.Time) time.Time {
	switch {
	case s.Idle():
		return time.Time{}
	case s.Name().Type == ConfigMap && s.Reading == nil:
		return now
	case s.inspectAt.IsZero():
		s.Inspected(now)
	}
	return s.inspectAt
}
