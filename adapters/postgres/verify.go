package postgres

import (
	"context"
	"fmt"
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

// Verify checks every stream's chain, its projections against its events, and the invariants of locks. It only reads,
// and is safe beside a running service. Its memory does not grow with the length of a history.
func (in *Integrity) Verify(ctx context.Context, v Verifier) (read Verified, err error) {
	var reporting sync.Mutex
	progress := func(done, total int) {
		reporting.Lock()
		defer reporting.Unlock()
		if v.Progress != nil {
			v.Progress(done, total)
		}
	}
	read.Streams, err = in.scanner.scan(ctx, progress, func(ctx context.Context, within span) (int, error) {
		check := newSpanCheck()
		err := in.scanner.read(ctx, within, func(reader *spanReader) error { return check.run(ctx, reader) })
		reporting.Lock()
		defer reporting.Unlock()
		read.Events += check.read.Events
		for _, finding := range check.findings {
			v.Found(finding)
		}
		for i := 0; err == nil && v.Sound != nil && i < len(check.sound); i++ {
			err = v.Sound(check.sound[i])
		}
		return check.read.Streams, err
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

// Removed counts the links of a digest that can no longer be checked, for a reason that is recorded.
type Removed struct{ Purged, Trimmed int }

// CheckLinks holds links that an earlier Verify gave against the database. Together with a Verify, that shows their
// histories to be as they were up to those links.
func (in *Integrity) CheckLinks(ctx context.Context, links []Link, found func(Finding)) (removed Removed, _ error) {
	q := on(searcher{in.pool})
	absent, err := q.MissingLinks(ctx, queries.MissingLinksParams{
		UIDs:     column(links, func(l *Link) string { return l.UID }),
		Versions: column(links, func(l *Link) int { return l.Version }),
		Hashes:   column(links, func(l *Link) string { return l.Hash }),
	})
	if err != nil {
		return removed, err
	}
	trims, err := lastTrims(ctx, q, column(absent, func(link *queries.MissingLinksRow) string { return link.UID })...)
	if err != nil {
		return removed, err
	}
	for _, link := range absent {
		finding := Finding{Stream: streamOf(link.UID, link.Kind, link.Namespace, link.Name)}
		gap, wasTrimmed := trims[link.UID].GapAt(link.Version)
		switch {
		case link.WasPurged:
			removed.Purged++
			continue
		case link.HasEvent, wasTrimmed && gap.Last == link.Version && gap.Hash != link.Hash:
			finding.Problem = fmt.Sprintf("its history up to event %d is not the one in the digest", link.Version)
		case wasTrimmed:
			removed.Trimmed++
			continue
		case link.Kind != "":
			finding.Problem = fmt.Sprintf("its history has been cut off: the digest has event %d", link.Version)
		default:
			finding.Problem = "the stream is missing: the digest has it, and no purge of that history is recorded"
		}
		found(finding)
	}
	return removed, nil
}
