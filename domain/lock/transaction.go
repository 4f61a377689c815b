package lock

import (
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Transaction has the locks of one commit. It applies events as it goes: if they are not committed, it must be undone.
type Transaction struct {
	Now time.Time
	// Writable is the format level that its events may have.
	Writable events.Level

	open   []*Open
	byName map[string]*Open
}

// Open is one lock of a Transaction.
type Open struct {
	*State
	*events.Journal
	// WasIdle is how it stood before.
	WasIdle bool

	undo        undo
	wasRefusing bool
	wasDue      map[*Entry]bool
	nudged      map[string]bool
}

// Add takes a lock as the store has it now.
func (t *Transaction) Add(state *State) *Open {
	open := &Open{
		State: state, WasIdle: state.Idle(), wasRefusing: state.Refusal() != "",
		undo: newUndo(state), wasDue: map[*Entry]bool{}, nudged: map[string]bool{},
	}
	open.Journal = events.NewJournal(state.Version, t.Now, func(record events.Record) {
		open.undo.note(state, record.Event)
		state.Apply(record)
	})
	for _, entry := range state.Due() {
		open.wasDue[entry] = true
	}
	if t.byName == nil {
		t.byName = map[string]*Open{}
	}
	t.open, t.byName[state.Name().String()] = append(t.open, open), open
	return open
}

// Undo puts every lock back as it was added, at a cost that does not grow with its queue.
func (t *Transaction) Undo() {
	for _, open := range t.open {
		open.undo.restore(open.State)
	}
}

// Lock gives one that was added, or nil.
func (t *Transaction) Lock(name string) *Open { return t.byName[name] }

// All are in the order of their adding.
func (t *Transaction) All() []*Open { return t.open }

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

// grantSingles grants the claims whose turn has come and that want no other lock.
func (o *Open) grantSingles() (granted []events.Claim) {
	if o.Refusal() != "" {
		return nil
	}
	limit, _ := o.Limit()
	for _, entry := range o.Due() {
		if len(entry.Locks) == 1 && len(o.Holders) < limit {
			o.Emit(events.ClaimGranted{Ticket: entry.Ticket})
			o.nudge(entry.Workflow)
			granted = append(granted, entry.Claim)
		}
	}
	return granted
}

// Read notes a limit if it is news. A passing problem is noted with the last limit, which stays in force.
func (o *Open) Read(reading events.LimitRead) {
	if reading.Passing {
		reading.Limit, _ = o.Limit()
	}
	isSame := o.Reading != nil && (*o.Reading == reading || o.Reading.Passing && reading.Passing)
	if !isSame {
		o.Emit(reading)
	}
}

// Front are the requests that the others wait for: the holders, and those whose turn it is.
func (s *State) Front() []*Entry { return slices.Concat(s.Holders, s.Due()) }

// Evict ends the requests of workflows that are over, which only an abandoned one leaves behind.
func (o *Open) Evict(over map[string]bool) {
	if len(over) == 0 {
		return
	}
	for _, entry := range slices.Concat(o.Holders, o.Queue) {
		if over[entry.Workflow] {
			o.Emit(events.ClaimEnded{Ticket: entry.Ticket, Reason: "its workflow is over"})
		}
	}
}

func (o *Open) nudge(workflow string) { o.nudged[workflow] = true }

// ToNudge gives the workflows that have an answer to record, or whose turn has come in this transaction.
func (o *Open) ToNudge() []string {
	workflows := maps.Clone(o.nudged)
	isNewlyRefused := o.Refusal() != "" && !o.wasRefusing
	for _, entry := range o.Due() {
		if isNewlyRefused || !o.wasDue[entry] {
			workflows[entry.Workflow] = true
		}
	}
	return slices.Sorted(maps.Keys(workflows))
}
