package projections

import (
	"encoding/json"
	"time"

	"github.com/wakeline/wakeline/events"
)

// History is a page of a stream's events, as the API shows it.
type History struct {
	UID    string  `json:"uid"`
	Name   string  `json:"name"`
	Events []Entry `json:"events"`
	// More says that there are events after the last of these.
	More bool `json:"more,omitempty"`
}

// Entry is one event of a History.
type Entry struct {
	Version int             `json:"version"`
	Time    time.Time       `json:"time"`
	Actor   string          `json:"actor"`
	Type    string          `json:"type"`
	Schema  int             `json:"schema"`
	Data    json.RawMessage `json:"data"`
	// Input is what the event was decided on. Only an export has it.
	Input json.RawMessage `json:"input,omitempty"`
}

// EntryOf shows a record.
func EntryOf(record events.Record) Entry {
	return Entry{
		Version: record.Version, Time: record.Time, Actor: record.Actor,
		Type: events.Name(record.Event), Schema: events.SchemaVersion, Data: encode(record.Event),
	}
}

// WholeEntryOf has the record's input too.
func WholeEntryOf(record events.Record) Entry {
	entry := EntryOf(record)
	entry.Input = record.Input
	return entry
}

// Record reads an entry back.
func (e Entry) Record() events.Record {
	event := events.Decode(events.Encoded{Type: e.Type, Schema: e.Schema, Payload: e.Data})
	return events.Record{Version: e.Version, Time: e.Time, Actor: e.Actor, Event: event, Input: e.Input}
}
