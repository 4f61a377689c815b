package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// spanCheck verifies the streams of one span.
type spanCheck struct {
	read     Verified
	findings []Finding
	sound    []Link

	// runs are those that crons have started in the present page, each with the finding for its absence.
	runs map[string]Finding
	// violations has the first of each lock that has any, and how many there were.
	violations map[string]violations
}

type violations struct {
	first string
	count int
}

func newSpanCheck() *spanCheck {
	return &spanCheck{runs: map[string]Finding{}, violations: map[string]violations{}}
}

func (c *spanCheck) run(ctx context.Context, reader *spanReader) error {
	for !reader.events.done {
		if err := reader.readPage(ctx, c.inspect); err != nil {
			return err
		}
		if err := c.findVanishedRuns(ctx, reader); err != nil {
			return err
		}
	}
	agreement := newLockAgreement(reader.tx)
	for _, stored := range reader.inOrder() {
		stored.spending.isExcused = reader.usageIsPartial
		c.judge(stored)
		if stored.chainFault() != "" || !stored.isFolded() {
			continue
		}
		problems, err := agreement.check(ctx, stored.folder)
		if err != nil {
			return err
		}
		for _, problem := range problems {
			c.findings = append(c.findings, Finding{Stream: stored.stream, Problem: problem})
		}
	}
	return nil
}

// inspect sees an event before it is folded.
func (c *spanCheck) inspect(stored *storedStream, record events.Record) {
	if stored.chain.fault != "" {
		return
	}
	if fired, is := record.Event.(events.CronTickFired); is && isUID(fired.Run.UID) {
		run := stored.stream
		run.UID, run.Kind, run.Name = fired.Run.UID, events.KindWorkflow, fired.Run.Name
		const problem = "the stream is missing: CronWorkflow %s started it, and no purge is recorded"
		c.runs[run.UID] = Finding{Stream: run, Problem: fmt.Sprintf(problem, stored.stream.Name)}
	}
	if stored.folder.Lock == nil {
		return
	}
	if violation := stored.folder.Lock.Violation(record.Event); violation != "" {
		found := c.violations[stored.stream.UID]
		if found.count == 0 {
			found.first = fmt.Sprintf("event %d %s", record.Version, violation)
		}
		found.count++
		c.violations[stored.stream.UID] = found
	}
}

// findVanishedRuns reports those that have neither a stream nor a purge.
func (c *spanCheck) findVanishedRuns(ctx context.Context, reader *spanReader) error {
	if len(c.runs) == 0 {
		return nil
	}
	uids, err := on(reader.tx).Vanished(ctx, slices.Collect(maps.Keys(c.runs)))
	for _, uid := range uids {
		c.findings = append(c.findings, c.runs[uid])
	}
	clear(c.runs)
	return err
}

// judge takes a stream that has been read to its end.
func (c *spanCheck) judge(stored *storedStream) {
	c.read.Streams++
	c.read.Events += stored.chain.events
	if fault := stored.chainFault(); fault != "" {
		named := stored.stream
		if stored.version == 0 && stored.listing != nil {
			named = stored.listing.Stream
		}
		c.findings = append(c.findings, Finding{Stream: named, Problem: fault})
		return
	}
	c.sound = append(c.sound, Link{stored.stream.UID, stored.version, hex.EncodeToString(stored.chain.hash)})
	if stored.stream.Kind == events.KindPurge {
		return
	}
	if problem, rebuildable := stored.projectionFault(); problem != "" {
		c.findings = append(c.findings, Finding{stored.stream, problem, rebuildable})
	}
	if found := c.violations[stored.stream.UID]; found.count > 0 {
		c.findings = append(c.findings, Finding{Stream: stored.stream, Problem: found.String()})
	}
}

func (v violations) String() string {
	if v.count == 1 {
		return v.first
	}
	return fmt.Sprintf("%s; %d of its events break its rules", v.first, v.count)
}

func (s *storedStream) projectionFault() (problem string, rebuildable bool) {
	rebuilt, err := s.rebuilt()
	if err != nil {
		return err.Error(), false
	}
	switch parts := s.disagreements(rebuilt); {
	case s.live != rebuilt.Live:
		return fmt.Sprintf("streams.live is %t, which its events do not bear out", s.live), false
	case s.listing == nil:
		return "it has no listing", true
	case len(parts) > 0:
		return "its listing disagrees with its events: " + strings.Join(parts, ", "), true
	}
	return "", false
}
