package postgres

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/events"
)

// Appends compute these hashes in SQL. They are computed here again, so that a check trusts nothing in the database.

// postgresEpoch is what the binary form of a time counts its microseconds from.
var postgresEpoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func seedOf(stream events.Stream) []byte {
	uid := uuid.MustParse(stream.UID)
	sum := sha256.Sum256(fmt.Appendf(uid[:], "%s\x00%s\x00%s", stream.Kind, stream.Namespace, stream.Name))
	return sum[:]
}

func follows(e *queries.ScanEventsRow, previous []byte) bool {
	content := append(make([]byte, 0, 128+len(e.Payload)), previous...)
	content = binary.BigEndian.AppendUint32(content, uint32(e.Version))
	content = binary.BigEndian.AppendUint64(content, uint64(e.Time.Time.UnixMicro()-postgresEpoch.UnixMicro()))
	content = binary.BigEndian.AppendUint16(content, uint16(e.PayloadSchema))
	content = append(append(content, e.Type...), 0)
	content = append(append(content, e.Actor...), 0)
	sum := sha256.Sum256(append(content, e.Payload...))
	return bytes.Equal(sum[:], e.Hash)
}

// chainFault says where a history first departs from its chain, or is empty.
func (s *storedStream) chainFault() string {
	if s.version == 0 {
		return fmt.Sprintf("the stream is missing, and has left %d events or a listing behind", len(s.events))
	}
	previous, position := seedOf(s.stream), int64(0)
	for i := range s.events {
		e := &s.events[i]
		switch {
		case e.Version != i+1:
			return missing(i+1, e.Version-1)
		case !follows(e, previous) && i == 0:
			return "event 1 does not match its hash: it or the stream's name has been edited"
		case !follows(e, previous):
			return fmt.Sprintf("event %d does not match its hash: it has been edited or moved, or the one before it has",
				e.Version)
		case e.Kind != string(s.stream.Kind) || e.Namespace != s.stream.Namespace:
			return fmt.Sprintf("event %d is filed under another kind or namespace", e.Version)
		case e.Position < position:
			return fmt.Sprintf("event %d comes before event %d in the audit feed", e.Version, i)
		}
		previous, position = e.Hash, e.Position
	}
	switch {
	case len(s.events) < s.version:
		return missing(len(s.events)+1, s.version)
	case len(s.events) > s.version:
		return fmt.Sprintf("it has %d events, and its version is %d", len(s.events), s.version)
	case s.listing != nil && s.listing.Version > s.version:
		return missing(s.version+1, s.listing.Version)
	}
	return ""
}

func missing(first, last int) string {
	if first == last {
		return fmt.Sprintf("event %d is missing", first)
	}
	return fmt.Sprintf("events %d to %d are missing", first, last)
}
