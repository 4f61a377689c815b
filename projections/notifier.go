package projections

import (
	"bytes"
	"encoding/json"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/events"
)

// NotifierStatus is how a notifier's deliveries go. With its manifest, it is all of a notifier's state.
type NotifierStatus struct {
	// Target is the kind of target, such as slack.
	Target        string `json:"target"`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`
	// ManifestVersion is that of the last edit.
	ManifestVersion int `json:"manifestVersion"`
	events.NotifierCheckpoint
	Trouble *explain.Trouble `json:"trouble,omitempty"`
}

// OfNotifier gives a notifier's listing, for a store that has it as of version since. It holds no credential.
func OfNotifier(s *notifier.State, since int) Listing {
	listing := Listing{
		Stream: s.Stream, Version: s.Version, Live: s.Live, CreatedAt: s.CreatedAt, Labels: s.Labels,
		Status: encode(NotifierStatus{
			Target: s.Spec.Kind(), AllNamespaces: s.Spec.AllNamespaces, ManifestVersion: s.ManifestVersion,
			NotifierCheckpoint: s.NotifierCheckpoint, Trouble: s.Trouble(),
		}),
	}
	if s.ManifestVersion > since {
		listing.Manifest = notifier.Redacted(s.Manifest)
	}
	return listing
}

// NotifierStatusOf reads a notifier's listing.
func NotifierStatusOf(listing Listing) (status NotifierStatus) {
	_ = json.Unmarshal(listing.Status, &status) // It is what the listing was encoded from.
	return status
}

// NotifierFrom gives the state of a listing that has its manifest.
func NotifierFrom(listing Listing) *notifier.State {
	s, status := notifier.New(listing.Stream), NotifierStatusOf(listing)
	s.Version, s.Live, s.CreatedAt = listing.Version, listing.Live, listing.CreatedAt
	s.NotifierCheckpoint = status.NotifierCheckpoint
	s.Define(listing.Manifest, status.ManifestVersion)
	return s
}

// OccurrencesOf gives what a commit has to tell notifiers: its records' occasions, and the trouble that it leaves.
func OccurrencesOf(listing Listing, records []events.Record) []notifier.Occurrence {
	if len(records) == 0 || listing.Stream.Kind == events.KindLock || listing.Labels[LabelImported] != "" {
		return nil
	}
	source := notifier.Source{Stream: listing.Stream, Labels: listing.Labels}
	occurrences := notifier.OccurrencesOf(source, records)
	// Most listings need not be decoded.
	if !bytes.Contains(listing.Status, []byte(`"trouble":`)) {
		return occurrences
	}
	if trouble := TroubleOf(listing); trouble != nil {
		occurrences = append(occurrences, notifier.OccurrenceOfTrouble(source, *trouble, Patience))
	}
	return occurrences
}

// NotifierTest is what came of sending a sample.
type NotifierTest struct {
	Delivered bool `json:"delivered"`
	// ID is the message's, and Status the receiver's HTTP status or SMTP code, if it gave one.
	ID      string `json:"id"`
	Status  int    `json:"status,omitempty"`
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// NotifierTestOf shows the event of a sample.
func NotifierTestOf(event events.Event) NotifierTest {
	if sent, isSent := event.(events.NotificationSent); isSent {
		return NotifierTest{Delivered: true, ID: sent.ID, Status: sent.Status, Warning: sent.Warning}
	}
	failed, _ := event.(events.NotificationFailed)
	return NotifierTest{ID: failed.ID, Status: failed.Status, Error: failed.Error}
}
