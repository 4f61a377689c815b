package postgres

import (
	"fmt"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/projections/rebuild"
)

// storedStream is what the tables hold under one UID at one moment, with its events folded as far as they have been read.
type storedStream struct {
	// stream has only the UID, and version is 0, if streams has no row.
	stream  events.Stream
	version int
	live    bool
	// trim is its last, and has no gaps if there has been none.
	trim  events.HistoryTrimmed
	chain *chain

	folder *rebuild.Folder
	// unfoldable says why the fold has stopped.
	unfoldable error

	// listing is nil if there is none. labelled says that listing_labels has its labels.
	listing  *projections.Listing
	labelled bool
	spending storedSpending
	// checkpointAgrees says that the fold has passed checkpointAt, and had the listing's checkpoint there.
	checkpointAt     int
	checkpointAgrees bool
}

func newStoredStream(stream events.Stream, trim events.HistoryTrimmed) *storedStream {
	s := &storedStream{stream: stream, trim: trim, chain: newChain(stream, trim.Gaps)}
	if stream.Kind != "" && stream.Kind != events.KindPurge {
		s.folder = rebuild.NewFolder(stream)
	}
	return s
}

func (s *storedStream) setListing(listing *projections.Listing, labelled bool) {
	s.listing, s.labelled, s.checkpointAt = listing, labelled, versionOfCheckpoint(listing.Checkpoint)
}

// cross passes over what has been trimmed before the event of that version, and gives that gap or nil.
func (s *storedStream) cross(next int) *events.Gap {
	gap := s.chain.cross(next)
	if gap != nil && gap.Last == s.trim.Through() {
		s.fold(s.trim.StandIn())
	}
	return gap
}

func (s *storedStream) isFolded() bool {
	return s.folder != nil && s.unfoldable == nil && !s.chain.hasHoles
}

func (s *storedStream) fold(record events.Record) {
	if !s.isFolded() {
		return
	}
	s.unfoldable = events.CheckKnown([]events.Record{record})
	s.guarded(func() {
		s.folder.Apply(record)
		if record.Version == s.checkpointAt {
			s.checkpointAgrees = sameCheckpoint(s.listing.Checkpoint, s.folder.Listing().Checkpoint)
		}
	})
}

// rebuilt is the listing of what has been folded.
func (s *storedStream) rebuilt() (listing projections.Listing, _ error) {
	s.guarded(func() { listing = s.folder.Listing() })
	return listing, s.unfoldable
}

// guarded survives a history that no release could have written.
func (s *storedStream) guarded(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			s.unfoldable = fmt.Errorf("its events cannot be folded: %v", cause)
		}
	}()
	if s.unfoldable == nil {
		work()
	}
}

// whole reports whether the stream has all of its events that were not trimmed, and no more.
func (s *storedStream) whole() bool {
	return s.version > 0 && !s.chain.hasHoles && s.chain.version == s.version && len(s.chain.gaps) == 0
}
