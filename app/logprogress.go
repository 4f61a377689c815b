package app

import (
	"io"
	"strings"
	"time"
)

// pollSavedLog is how often a follower reads the log of a step that runs in a worker. Adding to that is no event.
const pollSavedLog = 500 * time.Millisecond

// logProgress is how far a follower has read a saved log that grows. Each line's time is later than the one before.
type logProgress struct {
	// hasBegun says that the first read, which alone heeds tailLines, is over.
	hasBegun bool
	after    time.Time
	given    int
}

// resume makes a reader pass over what has been sent.
func (p *logProgress) resume(reader *logReader) {
	if next := p.after.Add(time.Nanosecond); next.After(reader.since) && !p.after.IsZero() {
		reader.since = next
	}
	reader.given = p.given
}

// note takes a reader that is done, or nil if there was no log yet.
func (p *logProgress) note(reader *logReader) {
	p.hasBegun = true
	if reader != nil && reader.at.After(p.after) {
		p.after, p.given = reader.at, reader.given
	}
}

// gapBefore gives a line of Wakeline's own if a log that now begins at that time has lost the last line that was read.
func (p *logProgress) gapBefore(first time.Time) io.Reader {
	if p.after.IsZero() || !first.After(p.after) {
		return strings.NewReader("")
	}
	const gap = " wakeline: lines may be missing here, since the log grew faster than it was read\n"
	return strings.NewReader(first.Format(time.RFC3339Nano) + gap)
}
