package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/events"
)

// Integrity holds the tables against the histories: it verifies both, and rebuilds the projections.
type Integrity struct {
	pool      *pgxpool.Pool
	scanner   scanner
	histories *Histories
}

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
func (in *Integrity) Verify(ctx context.Context, v Verifier) (read Verified, err error) {
	var reporting sync.Mutex
	progress := func(done, total int) {
		reporting.Lock()
		defer reporting.Unlock()
		if v.Progress != nil {
			v.Progress(done, total)
		}
	}
	read.Streams, err = in.scanner.scan(ctx, progress, func(ctx context.Context, streams []*storedStream) error {
		findings, sound, err := in.verifySpan(ctx, streams)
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
	stray, err := on(in.pool).StrayLabels(ctx)
	for _, uid := range stray {
		v.Found(Finding{events.Stream{UID: uid}, "the label index has entries that its listing does not", true})
	}
	return read, err
}

func (in *Integrity) verifySpan(
	ctx context.Context, streams []*storedStream,
) (findings []Finding, sound []Link, err error) {
	runs := map[string]Finding{}
	for _, stored := range streams {
		if fault := stored.chainFault(); fault != "" {
			if stored.version == 0 && stored.listing != nil {
				stored.stream = stored.listing.Stream
			}
			findings = append(findings, Finding{Stream: stored.stream, Problem: fault})
			continue
		}
		last := stored.events[stored.version-1]
		sound = append(sound, Link{stored.stream.UID, stored.version, hex.EncodeToString(last.Hash)})
		if stored.stream.Kind == events.KindPurge {
			continue
		}
		history := stored.history()
		if problem, rebuildable := stored.projectionFault(history); problem != "" {
			findings = append(findings, Finding{stored.stream, problem, rebuildable})
		}
		for _, record := range history {
			if fired, is := record.Event.(events.CronTickFired); is && isUID(fired.Run.UID) {
				run := stored.stream
				run.UID, run.Kind, run.Name = fired.Run.UID, events.KindWorkflow, fired.Run.Name
				const problem = "the stream is missing: CronWorkflow %s started it, and no purge is recorded"
				runs[run.UID] = Finding{Stream: run, Problem: fmt.Sprintf(problem, stored.stream.Name)}
			}
		}
	}
	vanished, err := in.vanished(ctx, runs)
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

// vanished gives the findings for those of the UIDs that have neither a stream nor a purge.
func (in *Integrity) vanished(ctx context.Context, expected map[string]Finding) ([]Finding, error) {
	if len(expected) == 0 {
		return nil, nil
	}
	uids, err := on(searcher{in.pool}).Vanished(ctx, slices.Collect(maps.Keys(expected)))
	return column(uids, func(uid *string) Finding { return expected[*uid] }), err
}

// CheckLinks holds links that an earlier Verify gave against the database, and says how many of their workflows
// have been purged since. Together with a Verify, that shows their histories to be as they were up to those links.
func (in *Integrity) CheckLinks(ctx context.Context, links []Link, found func(Finding)) (purged int, err error) {
	absent, err := on(searcher{in.pool}).MissingLinks(ctx, queries.MissingLinksParams{
		UIDs:     column(links, func(l *Link) string { return l.UID }),
		Versions: column(links, func(l *Link) int { return l.Version }),
		Hashes:   column(links, func(l *Link) string { return l.Hash }),
	})
	for _, link := range absent {
		finding := Finding{Stream: streamOf(link.UID, link.Kind, link.Namespace, link.Name)}
		switch {
		case link.WasPurged:
			purged++
			continue
		case link.HasEvent:
			finding.Problem = fmt.Sprintf("its history up to event %d is not the one in the digest", link.Version)
		case link.Kind != "":
			finding.Problem = fmt.Sprintf("its history has been cut off: the digest has event %d", link.Version)
		default:
			finding.Problem = "the stream is missing: the digest has it, and no purge of that history is recorded"
		}
		found(finding)
	}
	return purged, err
}
