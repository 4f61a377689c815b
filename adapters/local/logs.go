package local

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// Logs streams a container's log, with timestamps. It gives controller.ErrNotFound if there is none.
func (r *Runner) Logs(ctx context.Context, ref pod.Ref, options corev1.PodLogOptions) (io.ReadCloser, error) {
	r.mu.Lock()
	p := r.find(ref)
	r.mu.Unlock()
	// A sidecar that is restarted writes on in the same log, so there is no previous one.
	if p == nil || options.Previous || strings.Contains(options.Container, "/") {
		return nil, controller.ErrNotFound
	}
	file, err := os.Open(p.folder.logPath(options.Container))
	if errors.Is(err, os.ErrNotExist) {
		return nil, controller.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	if err := seekToFirstWanted(file, options); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	log := &logFile{file: file, ctx: ctx, growing: func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return options.Follow && r.find(ref) != nil && !hasEnded(p.pod)
	}}
	limit := cmp.Or(options.LimitBytes, new(int64(math.MaxInt64)))
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(log, *limit), file}, nil
}

func seekToFirstWanted(file *os.File, options corev1.PodLogOptions) error {
	var since time.Time
	switch {
	case options.SinceTime != nil:
		since = options.SinceTime.Time
	case options.SinceSeconds != nil:
		since = time.Now().Add(-time.Duration(*options.SinceSeconds) * time.Second)
	case options.TailLines == nil:
		return nil
	}
	// starts are the offsets of the wanted lines, as far as they can matter.
	var starts []int64
	var offset int64
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		stamp, _, _ := strings.Cut(line, " ")
		if at, _ := time.Parse(time.RFC3339Nano, stamp); line != "" && !at.Before(since) {
			starts = append(starts, offset)
			if options.TailLines == nil {
				break
			}
			starts = starts[max(0, len(starts)-int(*options.TailLines)):]
		}
		offset += int64(len(line))
		if err != nil {
			break
		}
	}
	_, err := file.Seek(append(starts, offset)[0], io.SeekStart)
	return err
}

// logFile waits at the end of a file for as long as it may grow.
type logFile struct {
	file    *os.File
	ctx     context.Context //nolint:containedctx // Read has no other way to get it.
	growing func() bool
}

func (l *logFile) Read(into []byte) (int, error) {
	for {
		growing := l.growing()
		if read, err := l.file.Read(into); !errors.Is(err, io.EOF) || !growing {
			return read, err
		}
		select {
		case <-l.ctx.Done():
			return 0, l.ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}
