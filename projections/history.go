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
}

// EntryOf shows a record.
func EntryOf(record events.Record) Entry {
	return Entry{record.Version, record.Time, record.Actor, events.Name(record.Event), events.SchemaVersion, encode(record.Event)}
}

// Record reads an entry back.
func (e Entry) Record() events.Record {
	event := events.Decode(events.Encoded{Type: e.Type, Schema: e.Schema, Payload: e.Data})
	return events.Record{Version: e.Version, Time: e.Time, Actor: e.Actor, Event: event}
}
