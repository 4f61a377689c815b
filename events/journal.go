package events

import "time"

// Journal collects the events of one decision. Each is applied as it is written, so that the next
// rule sees its effect. If the records are then not committed, the state must be thrown away.
type Journal struct {
	Records []Record

	now     time.Time
	version int
	apply   func(Record)
}

// NewJournal starts a decision, made at now, on a state that has folded version events.
func NewJournal(version int, now time.Time, apply func(Record)) *Journal {
	return &Journal{now: now, version: version, apply: apply}
}

// Emit writes an event of the controller's own.
func (j *Journal) Emit(event Event) { j.EmitAs(ActorController, event) }

// EmitAs writes an event that actor asked for.
func (j *Journal) EmitAs(actor string, event Event) {
	j.version++
	record := Record{Version: j.version, Time: j.now, Actor: actor, Event: event}
	j.Records = append(j.Records, record)
	j.apply(record)
}
