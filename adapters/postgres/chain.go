package postgres

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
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

// chain follows one stream's hashes, an event at a time.
type chain struct {
	stream events.Stream
	// gaps are those of its last trim that are still to come.
	gaps []events.Gap

	version, events int
	hash            []byte
	position        int64

	// fault says where it first departed from its hashes, and hasHoles that events are missing.
	fault    string
	hasHoles bool
}

func newChain(stream events.Stream, gaps []events.Gap) *chain {
	return &chain{stream: stream, gaps: gaps, hash: seedOf(stream)}
}

// cross passes over the gap that ends before an event of that version, and gives it. It gives nil if there is none.
func (c *chain) cross(next int) *events.Gap {
	if len(c.gaps) == 0 || c.gaps[0].First != c.version+1 || c.gaps[0].Last >= next {
		return nil
	}
	gap := &c.gaps[0]
	if gap.Before != hex.EncodeToString(c.hash) {
		c.fail(fmt.Sprintf("what comes before event %d is not what its trim recorded", gap.First))
	}
	c.hash, _ = hex.DecodeString(gap.Hash) // If it is none, the next event does not follow it.
	c.gaps, c.version = c.gaps[1:], gap.Last
	return gap
}

func (c *chain) add(e *queries.ScanEventsRow) {
	switch isLinked := follows(e, c.hash); {
	case e.Version != c.version+1:
		c.hasHoles = true
		last := e.Version - 1
		if len(c.gaps) > 0 && c.gaps[0].First > c.version+1 {
			last = min(last, c.gaps[0].First-1)
		}
		c.fail(missing(c.version+1, last))
	case len(c.gaps) > 0 && c.gaps[0].First <= e.Version:
		c.fail(fmt.Sprintf("event %d is there, though a trim has removed it", e.Version))
	case !isLinked && e.Version == 1:
		c.fail("event 1 does not match its hash: it or the stream's name has been edited")
	case !isLinked:
		c.fail(fmt.Sprintf("event %d does not match its hash: it has been edited or moved, or the one before it has",
			e.Version))
	case e.Kind != string(c.stream.Kind) || e.Namespace != c.stream.Namespace:
		c.fail(fmt.Sprintf("event %d is filed under another kind or namespace", e.Version))
	case e.Position < c.position:
		c.fail(fmt.Sprintf("event %d comes before event %d in the audit feed", e.Version, c.version))
	}
	c.version, c.hash, c.position = e.Version, e.Hash, e.Position
	c.events++
}

func (c *chain) fail(fault string) { c.fault = cmp.Or(c.fault, fault) }

// chainFault says where a history that has been read first departs from its chain, or is empty.
func (s *storedStream) chainFault() string {
	switch read := s.chain.version; {
	case s.version == 0:
		return fmt.Sprintf("the stream is missing, and has left %d events or a listing behind", s.chain.events)
	case s.chain.fault != "":
		return s.chain.fault
	case read < s.version:
		return missing(read+1, s.version)
	case read > s.version:
		return fmt.Sprintf("it has %d events, and its version is %d", read, s.version)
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
