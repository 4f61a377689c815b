package lock

import (
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Beat is how often a lock that is in use reads its limit again, and checks that its holders still run.
const Beat = 15 * time.Second

// Desk is the locks of one transaction. It applies events as it goes: if they are not committed, the
// states must be thrown away.
type Desk struct {
	// Usable are the namespaces whose locks the claimant may have.
	Usable []string
	Now    time.Time

	open   []*Open
	byName map[string]*Open
}

// Open is one lock of a Desk.
type Open struct {
	*State
	*events.Journal
	wasDue map[*Entry]bool
}

// Add takes a lock as the store has it now.
func (d *Desk) Add(state *State) *Open {
	open := &Open{State: state, Journal: events.NewJournal(state.Version, d.Now, state.Apply), wasDue: map[*Entry]bool{}}
	for _, entry := range state.Due() {
		open.wasDue[entry] = true
	}
	if d.byName == nil {
		d.byName = map[string]*Open{}
	}
	d.open, d.byName[state.Name().String()] = append(d.open, open), open
	return open
}

// Lock gives one that was added, or nil.
func (d *Desk) Lock(name string) *Open { return d.byName[name] }

// All are in the order of their adding. A nil desk has none.
func (d *Desk) All() []*Open {
	if d == nil {
		return nil
	}
	return d.open
}

// Refusal says why a claim can never be granted, or nothing.
func (d *Desk) Refusal(claim events.Claim) string {
	for _, text := range claim.Locks {
		if name := ParseName(text); name.Type != Parallelism && !slices.Contains(d.Usable, name.Namespace) {
			return fmt.Sprintf("lock %s: the operator has not shared the locks of namespace %s", text, name.Namespace)
		}
		if refusal := d.byName[text].Refusal(); refusal != "" {
			return fmt.Sprintf("lock %s: %s", text, refusal)
		}
	}
	return ""
}

// Queue puts a claim in each of its queues, unless it is there.
func (d *Desk) Queue(claim events.Claim) {
	for _, name := range claim.Locks {
		if open := d.byName[name]; open.index()[claim.Ticket] == nil {
			open.Emit(events.ClaimQueued{Claim: claim})
		}
	}
}

// Blocker gives the first of a queued claim's locks that has no room for it, or nil.
func (d *Desk) Blocker(claim events.Claim) *State {
	for _, name := range claim.Locks {
		open := d.byName[name]
		if !slices.ContainsFunc(open.Due(), func(entry *Entry) bool { return entry.Ticket == claim.Ticket }) {
			return open.State
		}
	}
	return nil
}

// Grant gives a claim all of its locks.
func (d *Desk) Grant(claim events.Claim) {
	for _, name := range claim.Locks {
		d.byName[name].Emit(events.ClaimGranted{Ticket: claim.Ticket})
	}
}

// End takes a claim off those of its locks that have it.
func (d *Desk) End(claim events.Claim) {
	for _, name := range claim.Locks {
		if open := d.byName[name]; open.index()[claim.Ticket] != nil {
			open.Emit(events.ClaimEnded{Ticket: claim.Ticket})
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

// Front are the claims that the others wait for: the holders, and those whose turn it is.
func (s *State) Front() []*Entry { return slices.Concat(s.Holders, s.Due()) }

// Evict ends the claims of workflows that are over, which only an abandoned one leaves behind.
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

// Inspected notes that the lock has just been looked at.
func (s *State) Inspected(now time.Time) { s.inspectAt = now.Add(Beat) }

// NextWake is when the lock must be looked at, or the zero time if it is idle. Claims that come and go do not put that off.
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
