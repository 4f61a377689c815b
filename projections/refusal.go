package projections

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/events"
)

// The kinds of a refusal's trouble.
const (
	TroubleRefused     = "ObjectRefused"
	TroubleEditRefused = "EditRefused"
)

// RefusalName is that of the stream which tells of an object's refusal.
func RefusalName(kind events.Kind, name string) string { return string(kind) + "/" + name }

// Refused names the object that a refusal's stream is about.
func Refused(refusal events.Stream) events.Stream {
	kind, name, _ := strings.Cut(refusal.Name, "/")
	return events.Stream{Kind: events.Kind(kind), Namespace: refusal.Namespace, Name: name}
}

// OfRefusal gives a refusal's listing from its last record. It is live while the refusal stands, and its manifest is
// then that record's event.
func OfRefusal(stream events.Stream, createdAt time.Time, last events.Record) Listing {
	refused, stands := last.Event.(events.ObjectRefused)
	listing := Listing{Stream: stream, Version: last.Version, Live: stands, CreatedAt: createdAt, Manifest: encode(refused)}
	if !stands {
		return listing
	}
	trouble := explain.Trouble{Kind: TroubleRefused, Reason: refused.Reason, Since: createdAt.UTC()}
	if refused.InForce != "" {
		trouble.Kind = TroubleEditRefused
	}
	listing.Status = encode(struct {
		Trouble explain.Trouble `json:"trouble"`
	}{trouble})
	return listing
}

// RefusalIn reads a listing with its manifest. It is zero for one that does not stand.
func RefusalIn(listing Listing) (refused events.ObjectRefused) {
	_ = json.Unmarshal(listing.Manifest, &refused) // There may be none.
	return refused
}
