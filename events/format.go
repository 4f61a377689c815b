package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"sync"
)

// Format is what one release reads.
type Format struct {
	Level Level
	types map[string]reflect.Type
}

// Current is this release's format.
var Current = Format{types: map[string]reflect.Type{}}.With(Latest, All...)

// With is the format of a later release, which has these types too. Each replaces the one of its name.
func (f Format) With(level Level, added ...Event) Format {
	later := Format{Level: level, types: maps.Clone(f.types)}
	for _, event := range added {
		later.types[Name(event)] = reflect.TypeOf(event)
	}
	return later
}

// Decode reads a stored event. What it cannot read whole comes back as Unreadable: no field is ever dropped.
func (f Format) Decode(stored Encoded) Event {
	eventType, known := f.types[stored.Type]
	if !known || stored.Schema > SchemaVersion {
		return newer(stored)
	}
	stored.Payload, _ = SplitInput(stored.Payload)
	target := reflect.New(eventType)
	if decodeWhole(stored.Payload, target.Interface()) == nil {
		return target.Elem().Interface().(Event)
	}
	// The error for an unknown field has no type. It is the one that goes away when such fields are allowed.
	if err := json.Unmarshal(stored.Payload, target.Interface()); err != nil {
		return Unreadable{Type: stored.Type, Cause: err.Error()}
	}
	return newer(stored)
}

// strictDecoder is kept for the next payload, since making one costs a fifth of what decoding does.
type strictDecoder struct {
	source  bytes.Reader
	decoder *json.Decoder
}

var strictDecoders = sync.Pool{New: func() any {
	strict := &strictDecoder{}
	strict.decoder = json.NewDecoder(&strict.source)
	strict.decoder.DisallowUnknownFields()
	return strict
}}

// decodeWhole is json.Unmarshal, but fails at a field that into does not have.
func decodeWhole(payload []byte, into any) error {
	strict := strictDecoders.Get().(*strictDecoder)
	strict.source.Reset(payload)
	start := strict.decoder.InputOffset()
	if err := strict.decoder.Decode(into); err != nil {
		return err
	}
	// Anything left over would be read as the start of the next payload.
	if strict.decoder.InputOffset()-start == int64(len(payload)) {
		strict.source.Reset(nil)
		strictDecoders.Put(strict)
	}
	return nil
}

func newer(stored Encoded) Unreadable {
	return Unreadable{Type: stored.Type, Cause: ErrNewerFormat.Error(), Newer: true}
}

// CheckKnown gives ErrNewerFormat for the first of the records that a newer release has written.
func CheckKnown(records []Record) error {
	for _, record := range records {
		if unreadable, is := record.Event.(Unreadable); is && unreadable.Newer {
			return fmt.Errorf("event %d (%s) cannot be read: %w", record.Version, unreadable.Type, ErrNewerFormat)
		}
	}
	return nil
}
