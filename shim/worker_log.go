package shim

import (
	"bytes"
	"io"
	"sync"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// maxLogBytes keeps a step's log within what a call has room for.
	maxLogBytes = 4 << 20
	// maxLineBytes is where a line that does not end is broken.
	maxLineBytes = 256 << 10
	// stampLayout is the kubelet's. Its width is fixed, so that stamps compare as text.
	stampLayout = "2006-01-02T15:04:05.000000000Z"
)

// lineWriter passes on whole lines, so that two streams do not mix within one.
type lineWriter struct {
	to    io.Writer
	mu    sync.Mutex
	begun []byte
}

// Write never fails the step's own writes.
func (w *lineWriter) Write(written []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	whole := bytes.LastIndexByte(written, '\n') + 1
	if whole > 0 {
		w.pass(written[:whole])
	}
	w.begun = append(w.begun, written[whole:]...)
	if len(w.begun) >= maxLineBytes {
		w.pass([]byte("\n"))
	}
	return len(written), nil
}

func (w *lineWriter) pass(end []byte) {
	if len(w.begun) > 0 {
		end, w.begun = append(w.begun, end...), nil
	}
	_, _ = w.to.Write(end)
}

// flush ends the last line.
func (w *lineWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.begun) > 0 {
		w.pass([]byte("\n"))
	}
}

// stepLog has the end of what Wakeline has not acknowledged of a step's log. A nil one has nothing.
type stepLog struct {
	limit int
	grown func()

	mu    sync.Mutex
	lines []byte
	last  time.Time
	// droppedTo is the stamp of the last line that was dropped, until a later one is acknowledged.
	droppedTo string
}

// Write takes whole lines.
func (l *stepLog) Write(written []byte) (int, error) {
	if l.limit <= 0 {
		return len(written), nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now().UTC().Round(0)
	for line := range bytes.Lines(written) {
		l.last = latest(now, l.last.Add(time.Nanosecond))
		l.lines = append(l.last.AppendFormat(l.lines, stampLayout), ' ')
		l.lines = append(l.lines, line...)
		if len(l.lines) > 2*l.limit {
			l.trim()
		}
	}
	l.grown()
	return len(written), nil
}

// trim keeps the last line, however long that is.
func (l *stepLog) trim() {
	if len(l.lines) <= l.limit {
		return
	}
	excess := len(l.lines) - l.limit
	from := min(excess+bytes.IndexByte(l.lines[excess-1:], '\n'), startOfLastLine(l.lines))
	if from > 0 {
		l.droppedTo = lastStamp(l.lines[:from])
		l.lines = append(l.lines[:0], l.lines[from:]...)
	}
}

func startOfLastLine(lines []byte) int { return bytes.LastIndexByte(lines[:len(lines)-1], '\n') + 1 }

func lastStamp(lines []byte) string { return string(lines[startOfLastLine(lines):][:len(stampLayout)]) }

func (l *stepLog) unacknowledged() *protocol.LogPart {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) == 0 {
		return nil
	}
	l.trim()
	return &protocol.LogPart{Lines: bytes.Clone(l.lines), Cut: l.droppedTo != ""}
}

func (l *stepLog) acknowledge(part *protocol.LogPart) {
	if l == nil || part == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	through, known := lastStamp(part.Lines), 0
	for line := range bytes.Lines(l.lines) {
		if string(line[:len(stampLayout)]) > through {
			break
		}
		known += len(line)
	}
	l.lines = append(l.lines[:0], l.lines[known:]...)
	if l.droppedTo <= through {
		l.droppedTo = ""
	}
}
