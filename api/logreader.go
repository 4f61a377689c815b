package api

import (
	"bufio"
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

	at   time.Time
	text string
	// continued says that the next line is the rest of this one, and has no timestamp.
	continued bool
	err       error
}

func newLogReader(pod string, log io.Reader) *logReader {
	return &logReader{pod: pod, source: bufio.NewReader(log)}
}

// next moves to the following line. It gives false at the end, or with err set.
func (l *logReader) next() bool {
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
