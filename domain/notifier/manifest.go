package notifier

import (
	"encoding/json"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Redacted is a stored manifest as every reader is shown it: without its inline credentials.
func Redacted(manifest json.RawMessage) json.RawMessage {
	var read spec.Notifier
	_ = json.Unmarshal(manifest, &read) // What cannot be read is left out, and so is not shown.
	read.Spec.Target = read.Spec.Redacted()
	shown, _ := json.Marshal(read) // It was decoded from JSON.
	return shown
}

// RedactedEvent is Redacted for the events that hold a manifest, and leaves the others as they are.
func RedactedEvent(event events.Event) events.Event {
	switch e := event.(type) {
	case events.NotifierCreated:
		return events.NotifierCreated{Manifest: Redacted(e.Manifest)}
	case events.NotifierUpdated:
		return events.NotifierUpdated{Manifest: Redacted(e.Manifest)}
	}
	return event
}
