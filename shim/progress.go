package shim

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// Each report is an event in the history, so a long step reports less often: once in a hundredth of its age.
	shortestProgressWait, longestProgressWait = 2 * time.Second, time.Minute
	progressTailBytes                         = 512
)

// followProgress tells Wakeline what the step writes, until the function that it gives is asked for the last.
func (s *step) followProgress() (last func() string) {
	if s.ProgressPath == "" {
		return func() string { return "" }
	}
	ctx, stop := context.WithCancel(context.Background())
	if s.UploadURL != "" {
		go watchProgress(ctx, s.ProgressPath, func(progress string) error {
			_, err := post(ctx, s.UploadURL, s.Token, protocol.Report{Interim: true, Progress: progress})
			return err
		})
	}
	return func() string {
		stop()
		return readProgress(s.ProgressPath)
	}
}

func watchProgress(ctx context.Context, path string, send func(progress string) error) {
	for started, sent := time.Now(), ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(shortestProgressWait, time.Since(started)/100), longestProgressWait)):
		}
		if progress := readProgress(path); progress != "" && progress != sent {
			// What Wakeline misses is sent at the next turn.
			if err := send(progress); err == nil {
				sent = progress
			}
		}
	}
}

// readProgress gives the last line that is N/M, or nothing.
func readProgress(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Opening a pipe would wait for ever.
	if err != nil {
		return ""
	}
	defer file.Close() //nolint:errcheck // It is only read.
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return ""
	}
	start := max(0, size-progressTailBytes)
	end, _ := io.ReadAll(io.NewSectionReader(file, start, progressTailBytes))
	lines := strings.Split(string(end), "\n")
	if start > 0 {
		lines = lines[1:]
	}
	for _, line := range slices.Backward(lines) {
		var done, total uint64
		_, err := fmt.Sscanf(strings.TrimSpace(line)+"\n", "%d/%d\n", &done, &total)
		if err == nil && done <= total && total > 0 {
			return fmt.Sprintf("%d/%d", done, total)
		}
	}
	return ""
}
