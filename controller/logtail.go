package controller

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// shortestLogLine is a timestamp and a newline.
const shortestLogLine = len("2006-01-02T15:04:05Z \n")

// mostBytesPerRead ends a read that follows a flood. It is taken up again at the log's next visit.
const mostBytesPerRead = 64 << 20

// containerRemoved is the error of a kubelet that has followed a log to its end, and finds the container gone when it
// asks whether to wait for more.
const containerRemoved = "rpc error: code = NotFound"

// logTail is the end of what one read of a container's log has brought. It may be looked at while the read goes on.
type logTail struct {
	limit  int
	follow bool
	// ended is closed when the read has.
	ended chan struct{}

	mu   sync.Mutex
	text logText
	// saved is the last line that the store has.
	saved []byte
	// atEnd says that the read came to the end of the log, so that a last line without a newline is whole.
	atEnd bool
}

func newLogTail(limit int, follow bool, saved []byte) *logTail {
	return &logTail{limit: limit, follow: follow, saved: saved, ended: make(chan struct{})}
}

// options ask for the saved line again, which shows that nothing was missed. Kubernetes can only limit a log's start
// by bytes, and its end by lines.
func (t *logTail) options(container string) corev1.PodLogOptions {
	options := corev1.PodLogOptions{
		Container: container, Timestamps: true, Follow: t.follow, TailLines: new(int64(t.limit/shortestLogLine + 1)),
	}
	if since := timeOf(t.saved); !since.IsZero() {
		options.SinceTime = &metav1.Time{Time: since}
	}
	return options
}

// read takes in a log and closes it. It gives ErrNotFound if the kubelet says that it cannot serve it.
func (t *logTail) read(log io.ReadCloser) error {
	defer close(t.ended)
	defer log.Close() //nolint:errcheck // It is only read.
	var source io.Reader = log
	if t.follow {
		source = io.LimitReader(log, mostBytesPerRead)
	}
	copied, err := io.Copy(t, source)
	if err != nil || (t.follow && copied == mostBytesPerRead) {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// The kubelet has answered 200 by the time that it fails, so its error is a last line without a time.
	last := lastLine(t.text.lines)
	isPartOfLongLine := t.text.cut && len(last) == len(t.text.lines)
	if len(last) > 0 && timeOf(last).IsZero() && !isPartOfLongLine {
		t.text.lines = t.text.lines[:len(t.text.lines)-len(last)]
		if !bytes.HasPrefix(last, []byte(containerRemoved)) {
			return fmt.Errorf("%w: %.200s", ErrNotFound, last)
		}
	}
	t.atEnd = true
	return nil
}

func (t *logTail) Write(chunk []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.lines = append(t.text.lines, chunk...)
	if len(t.text.lines) > 2*t.limit {
		t.text = t.text.last(t.limit)
	}
	return len(chunk), nil
}

// unsaved gives what has to be saved, and the part of that which follows the saved line.
func (t *logTail) unsaved() (text logText, news []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	text = t.text.last(t.limit)
	if !t.atEnd {
		text.lines = text.lines[:bytes.LastIndexByte(text.lines, '\n')+1]
	}
	news, _ = after(text.lines, t.saved)
	return text, news
}

// release lets go of text that has been saved, but for its last line.
func (t *logTail) release(saved logText) {
	t.mu.Lock()
	defer t.mu.Unlock()
	line := lastLine(saved.lines)
	if rest, found := after(t.text.lines, line); found {
		t.saved = slices.Clone(line)
		t.text = logText{lines: slices.Concat(line, rest)}
	}
}

func (t *logTail) savedLine() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.saved
}

func (t *logTail) hasRead() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.text.lines) > 0
}

// sawTheEnd reports whether the read went on until the container had ended.
func (t *logTail) sawTheEnd() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.follow && t.atEnd
}
