package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/events"
)

// Finding is something that is wrong with a stream, of which as much is set as is known.
type Finding struct {
	Stream  events.Stream
	Problem string
	// Rebuildable says that the history is sound, and that a Rebuild mends the fault.
	Rebuildable bool
}

// Link is a place in a stream's chain. Its hash vouches for all the events up to it.
type Link struct {
	UID     string
	Version int
	// Hash is in hexadecimal.
	Hash string
}

// Verifier hears what Verify finds, from one goroutine at a time. Only Found must be set.
type Verifier struct {
	Found func(Finding)
	// Sound is given the last link of each stream whose chain holds.
	Sound    func(Link) error
	Progress Progress
}

// Verified says how much Verify has read.
type Verified struct{ Streams, Events int }

// Verify checks every stream's chain, and its projections against its events. It only reads, and is safe beside a
// running service.
func (s *Store) Verify(ctx context.Context, v Verifier) (read Verified, err error) {
	var reporting sync.Mutex
	progress := func(done, total int) {
		reporting.Lock()
		defer reporting.Unlock()
		if v.Progress != nil {
			v.Progress(done, total)
		}
	}
	read.Streams, err = s.scan(ctx, progress, func(ctx context.Context, streams []*storedStream) error {
		findings, sound, err := s.verifySpan(ctx, streams)
		reporting.Lock()
		defer reporting.Unlock()
		for _, stored := range streams {
			read.Events += len(stored.events)
		}
		for _, finding := range findings {
			v.Found(finding)
		}
		for i := 0; err == nil && v.Sound != nil && i < len(sound); i++ {
			err = v.Sound(sound[i])
		}
		return err
	})
	if err != nil {
		return read, err
	}
	var uid string
	rows, _ := s.pool.Query(ctx, "SELECT DISTINCT stream "+strayLabelsQuery)
	_, err = pgx.ForEachRow(rows, []any{&uid}, func() error {
		v.Found(Finding{events.Stream{UID: uid}, "the label index has entries that its listing does not", true})
		return nil
	})
	return read, err
}

func (s *Store) verifySpan(ctx context.Context, streams []*storedStream) (findings []Finding, sound []Link, err error) {
	runs := map[string]Finding{}
	for _, stored := range streams {
		if fault := stored.chainFault(); fault != "" {
			if stored.version == 0 && stored.listing != nil {
				stored.stream = stored.listing.Stream
			}
			findings = append(findings, Finding{Stream: stored.stream, Problem: fault})
			continue
		}
		sound = append(sound, Link{stored.stream.UID, stored.version, hex.EncodeToString(stored.events[stored.version-1].hash)})
		if stored.stream.Kind == events.KindPurge {
			continue
		}
		history := stored.history()
		if problem, rebuildable := stored.projectionFault(history); problem != "" {
			findings = append(findings, Finding{stored.stream, problem, rebuildable})
		}
		for _, record := range history {
			if fired, is := record.Event.(events.CronTickFired); is && isUID(fired.Run.UID) {
				run := events.Stream{UID: fired.Run.UID, Kind: events.KindWorkflow, Namespace: stored.stream.Namespace, Name: fired.Run.Name}
				runs[run.UID] = Finding{Stream: run, Problem: fmt.Sprintf("the stream is missing: CronWorkflow %s started it, and no purge is recorded", stored.stream.Name)}
			}
		}
	}
	vanished, err := s.vanished(ctx, runs)
	return append(findings, vanished...), sound, err
}

func (s *storedStream) projectionFault(history []events.Record) (problem string, rebuildable bool) {
	rebuilt, err := rebuildListing(s.stream, history)
	if err != nil {
		return err.Error(), false
	}
	switch parts := s.disagreements(rebuilt, history); {
	case s.live != rebuilt.Live:
		return fmt.Sprintf("streams.live is %t, which its events do not bear out", s.live), false
	case s.listing == nil:
		return "it has no listing", true
	case len(parts) > 0:
		return "its listing disagrees with its events: " + strings.Join(parts, ", "), true
	}
	return "", false
}

var vanishedQuery = query("vanished")

// vanished gives the findings for those of the UIDs that have neither a stream nor a purge.
func (s *Store) vanished(ctx context.Context, expected map[string]Finding) ([]Finding, error) {
	if len(expected) == 0 {
		return nil, nil
	}
	uids := slices.Collect(maps.Keys(expected))
	return search(ctx, s, newFilter(vanishedQuery, uids), func(row pgx.CollectableRow) (Finding, error) {
		uid, err := pgx.RowTo[string](row)
		return expected[uid], err
	})
}

var linksQuery = query("links")

// CheckLinks holds links that an earlier Verify gave against the database, and says how many of their workflows
// have been purged since. Together with a Verify, that shows their histories to be as they were up to those links.
func (s *Store) CheckLinks(ctx context.Context, links []Link, found func(Finding)) (purged int, err error) {
	f := newFilter(linksQuery, column(links, func(l *Link) string { return l.UID }),
		column(links, func(l *Link) int { return l.Version }), column(links, func(l *Link) string { return l.Hash }))
	err = s.searchRows(ctx, f, func(rows pgx.Rows) error {
		var stream events.Stream
		var version int
		var hasEvent, wasPurged bool
		_, err := pgx.ForEachRow(rows, []any{&stream.UID, &stream.Kind, &stream.Namespace, &stream.Name, &version, &hasEvent, &wasPurged}, func() error {
			switch {
			case wasPurged:
				purged++
			case hasEvent:
				found(Finding{Stream: stream, Problem: fmt.Sprintf("its history up to event %d is not the one in the digest", version)})
			case stream.Kind != "":
				found(Finding{Stream: stream, Problem: fmt.Sprintf("its history has been cut off: the digest has event %d", version)})
			default:
				found(Finding{Stream: stream, Problem: "the stream is missing: the digest has it, and no purge of that history is recorded"})
			}
			return nil
		})
		return err
	})
	return purged, err
}
