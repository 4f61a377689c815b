package shim

import (
	"fmt"
	"io"
	"os"
	"sync"
)

// logCopy is a container's output, kept to be saved. It never fails the step's own writes. A copy that
// is not whole is removed instead, which frees the disk and is reported when the log is to be saved.
type logCopy struct {
	file      *os.File
	abandoned sync.Once
}

func (s *step) keepLog() {
	if s.LogPath == "" {
		return
	}
	file, err := createShared(s.LogPath)
	if err != nil {
		complain(fmt.Errorf("the log cannot be kept: %w", err))
		return
	}
	log := &logCopy{file: file}
	s.stdout, s.stderr = io.MultiWriter(log, s.stdout), io.MultiWriter(log, s.stderr)
}

func (l *logCopy) Write(written []byte) (int, error) {
	if _, err := l.file.Write(written); err != nil {
		l.abandoned.Do(func() {
			complain(fmt.Errorf("the log cannot be kept: %w", err))
			_, _ = os.Remove(l.file.Name()), l.file.Close()
		})
	}
	return len(written), nil
}

// createShared makes a file for containers that may each run as another user, whatever the umask is.
func createShared(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err == nil {
		_ = file.Chmod(0o666) // This fails only if another has made it, and so has done the same.
	}
	return file, err
}
