package controller

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// shortestLogLine is a timestamp and a newline.
const shortestLogLine = len("2006-01-02T15:04:05Z \n")

// A compressor takes most of a megabyte to make.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// saveLog stores each container's log as gzipped lines that start with a timestamp.
func (c *Controller) saveLog(ctx context.Context, e workflow.SaveLog) (events.LogSaved, error) {
	saved := events.LogSaved{Pod: e.Pod.Name}
	for _, container := range e.Containers {
		tail, cut, err := c.readLogTail(ctx, e, container)
		if errors.Is(err, ErrNotFound) {
			continue // The pod has gone, or the container never started.
		}
		if err == nil && len(tail) > 0 {
			err = c.Store.SaveLog(ctx, e.Pod.Owner.UID, e.Pod.Name, container, compressed(tail))
		}
		if err != nil && !e.LastTry {
			return saved, err
		} else if err != nil {
			saved.Problem = errorText(err)
			continue
		}
		saved.Bytes, saved.Cut = saved.Bytes+len(tail), saved.Cut || cut
	}
	return saved, nil
}

// readLogTail gives whole lines, unless the last is longer than the limit. Kubernetes can only limit a log's
// start by bytes, and its end by lines.
func (c *Controller) readLogTail(ctx context.Context, e workflow.SaveLog, container string) (tail []byte, cut bool, err error) {
	options := corev1.PodLogOptions{Container: container, Timestamps: true, TailLines: new(int64(e.Bytes/shortestLogLine + 1))}
	log, err := c.Cluster.Logs(ctx, e.Pod, options)
	if err != nil {
		return nil, false, err
	}
	defer log.Close() //nolint:errcheck // It is only read.
	var kept bytes.Buffer
	for err == nil {
		_, err = io.CopyN(&kept, log, int64(e.Bytes))
		if excess := kept.Len() - e.Bytes; excess > 0 {
			_, cut = kept.Next(excess), true
		}
	}
	if _, whole, _ := bytes.Cut(kept.Bytes(), []byte("\n")); cut && len(whole) > 0 {
		kept.Next(kept.Len() - len(whole))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return kept.Bytes(), cut, err
}

func compressed(text []byte) []byte {
	var packed bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&packed)
	_, _ = writer.Write(text) // A buffer takes everything.
	_ = writer.Close()
	return packed.Bytes()
}
