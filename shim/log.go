package shim

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

// copyOutput puts the shim between the command and the container's log, for the streams that it has a use for.
func (s *step) copyOutput() (closeLog func()) {
	if s.CaptureResult {
		s.stdout = io.MultiWriter(s.result, s.stdout)
	}
	if s.LogAsMessage {
		s.copyBothTo(s.lastWords)
	}
	if s.LogPath == "" {
		return func() {}
	}
	file, err := os.OpenFile(s.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		s.complain(fmt.Errorf("the log cannot be kept: %w", err))
		return func() {}
	}
	s.copyBothTo(&logCopy{file: file, complain: s.complain})
	return func() { _ = file.Close() } // It may have been abandoned.
}

func (s *step) copyBothTo(copied io.Writer) {
	s.stdout, s.stderr = io.MultiWriter(copied, s.stdout), io.MultiWriter(copied, s.stderr)
}

// logCopy is a container's output, kept to be saved. It never fails the step's own writes. A copy that
// is not whole is removed instead, which frees the disk and is reported when the log is to be saved.
type logCopy struct {
	file      *os.File
	complain  func(error)
	abandoned sync.Once
}

func (l *logCopy) Write(written []byte) (int, error) {
	if _, err := l.file.Write(written); err != nil {
		l.abandoned.Do(func() {
			l.complain(fmt.Errorf("the log cannot be kept: %w", err))
			_, _ = os.Remove(l.file.Name()), l.file.Close()
		})
	}
	return len(written), nil
}

// tail keeps the end of what is written to it, in bounded memory.
type tail struct {
	limit int
	mu    sync.Mutex
	kept  []byte
}

func (t *tail) Write(written []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	needed := t.limit + len("\n")
	t.kept = append(t.kept, written...)
	if len(t.kept) > 2*needed {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-needed:]...)
	}
	return len(written), nil
}

// reset and text are for when nothing writes.
func (t *tail) reset() { t.kept = nil }

func (t *tail) text() string {
	text := strings.TrimSuffix(string(t.kept), "\n")
	return text[max(0, len(text)-t.limit):]
}
