package app

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"time"
)

// longestLogLine is where a line is cut in two, so that a log without newlines needs bounded memory.
const longestLogLine = 1 << 20

// logReader reads lines that start with a timestamp, as the kubelet writes them.
type logReader struct {
	pod    string
	source *bufio.Reader
	io.Closer
	// The first skip lines are passed over, and so are those from before since.
	skip  int
	since time.Time
	// given counts the bytes that have been sent on.
	given int
	// closingNote is a line of Wakeline's own, after the last.
	closingNote string

	at   time.Time
	text string
	// continued says that the next line is the rest of this one, and has no timestamp.
	continued bool
	err       error
}

func newLogReader(pod string, log io.ReadCloser) *logReader {
	return &logReader{pod: pod, source: bufio.NewReader(log), Closer: log}
}

// next moves to the following line. It gives false at the end, or with err set.
func (l *logReader) next() bool {
	for l.read() {
		l.skip--
		if l.skip < 0 && !l.at.Before(l.since) {
			return true
		}
	}
	l.text, l.closingNote = l.closingNote, ""
	return l.text != "" && l.err == nil
}

// mayBlock reports whether the following line is still to arrive.
func (l *logReader) mayBlock() bool {
	arrived, _ := l.source.Peek(l.source.Buffered())
	return !bytes.Contains(arrived, []byte("\n"))
}

func (l *logReader) read() bool {
	var line []byte
	more := true
	for more && len(line) < longestLogLine {
		piece, isPrefix, err := l.source.ReadLine()
		if err != nil && len(line) == 0 {
			if !errors.Is(err, io.EOF) {
				l.err = err
			}
			return false
		}
		line, more = append(line, piece...), isPrefix
	}
	l.text = string(line)
	if stamp, rest, _ := strings.Cut(l.text, " "); !l.continued {
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			l.at, l.text = at, rest
		}
	}
	l.continued = more
	return true
}
