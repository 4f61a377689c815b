package controller

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"slices"
	"sync"
	"time"
)

// gapNote stands in a saved log between two reads that have no line in common.
const gapNote = "wakeline: lines may be missing here: the log was rotated, or its container restarted, between two reads\n"

// cutComment is in the gzip header of a saved log whose start is missing.
const cutComment = "cut"

// A compressor takes most of a megabyte to make.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// logText is a stretch of a container's log. Each line starts with its time, to the nanosecond, so two stretches are
// matched by their lines.
type logText struct {
	lines []byte
	// cut says that what came before was dropped for its size.
	cut bool
	// pieceAt is the time of an overlong line of which only the end is left. It is saved as the gzip header's name.
	pieceAt time.Time
}

// endsAt is the time of the last line, or the zero time.
func (t logText) endsAt() time.Time { return cmp.Or(timeOf(lastLine(t.lines)), t.pieceAt) }

// last gives whole lines, unless the last is longer than the limit.
func (t logText) last(limit int) logText {
	if len(t.lines) <= limit {
		return t
	}
	kept := t.lines[len(t.lines)-limit:]
	if _, whole, _ := bytes.Cut(kept, []byte("\n")); len(whole) > 0 {
		return logText{lines: whole, cut: true}
	}
	return logText{lines: kept, cut: true, pieceAt: t.endsAt()}
}

// join gives all that either has, whichever is the earlier.
func (t logText) join(other logText) logText {
	switch {
	case len(other.lines) == 0:
		return t
	case len(t.lines) == 0:
		return other
	}
	if joined, overlap := t.extendedBy(other); overlap {
		return joined
	}
	if joined, overlap := other.extendedBy(t); overlap {
		return joined
	}
	earlier, later := t, other
	if end := later.endsAt(); !end.IsZero() && end.Before(earlier.endsAt()) {
		earlier, later = later, earlier
	}
	if later.cut {
		return later
	}
	note := "\n" + timeOf(later.lines).Format(time.RFC3339Nano) + " " + gapNote
	before := bytes.TrimSuffix(earlier.lines, []byte("\n"))
	return logText{lines: slices.Concat(before, []byte(note), later.lines), cut: earlier.cut}
}

// extendedBy joins other to t, if it has t's last line.
func (t logText) extendedBy(other logText) (joined logText, overlap bool) {
	rest, overlap := after(other.lines, lastLine(t.lines))
	if len(other.lines)-len(rest) > len(t.lines) {
		return other, overlap // It also begins earlier.
	}
	return logText{lines: slices.Concat(t.lines, rest), cut: t.cut, pieceAt: t.pieceAt}, overlap
}

func (t logText) hasGap() bool { return bytes.Contains(t.lines, []byte("Z "+gapNote)) }

// after gives what follows a line, or all of the text if that does not have it.
func after(text, line []byte) (rest []byte, found bool) {
	at := bytes.LastIndex(text, line)
	if at < 0 || len(line) == 0 {
		return text, false
	}
	return text[at+len(line):], true
}

func lastLine(text []byte) []byte {
	return text[bytes.LastIndexByte(bytes.TrimSuffix(text, []byte("\n")), '\n')+1:]
}

// timeOf is the zero time for a line that does not start with one.
func timeOf(line []byte) time.Time {
	stamp, _, _ := bytes.Cut(line, []byte(" "))
	at, _ := time.Parse(time.RFC3339Nano, string(stamp))
	return at.UTC()
}

func (t logText) compressed() []byte {
	var packed bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&packed)
	if t.cut {
		writer.Comment = cutComment
	}
	if !t.pieceAt.IsZero() {
		writer.Name = t.pieceAt.Format(time.RFC3339Nano)
	}
	_, _ = writer.Write(t.lines) // A buffer takes everything.
	_ = writer.Close()
	return packed.Bytes()
}

func decompressed(packed []byte) (logText, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return logText{}, err
	}
	lines, err := io.ReadAll(reader)
	return logText{lines: lines, cut: reader.Comment == cutComment, pieceAt: timeOf([]byte(reader.Name))}, err
}
