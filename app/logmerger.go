package app

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
)

// logMerger sends one caller the lines of logs.
type logMerger struct {
	reads
	pods       PodLogs
	out        Sink[LogLine]
	grep       *regexp.Regexp
	timestamps bool
	// limitBytes is not left to Kubernetes, which would count the timestamps that the merge needs.
	limitBytes int
	// options are what Kubernetes is asked.
	options corev1.PodLogOptions
}

func newLogMerger(reads reads, pods PodLogs, request LogsRequest, follows bool) *logMerger {
	asked := request.Options
	m := &logMerger{
		reads: reads, pods: pods, out: request.Out, grep: request.Grep, timestamps: asked.Timestamps, limitBytes: math.MaxInt,
		options: corev1.PodLogOptions{
			Timestamps: true, Follow: follows, Previous: asked.Previous,
			TailLines: asked.TailLines, SinceSeconds: asked.SinceSeconds, SinceTime: asked.SinceTime,
		},
	}
	if asked.LimitBytes != nil && *asked.LimitBytes > 0 {
		m.limitBytes = int(*asked.LimitBytes)
	}
	return m
}

// bytesOfALogReader is for its buffers and a gzip window.
const bytesOfALogReader = 64 << 10

// logTally counts the logs that one merge has open. It is off for a followed log, which could keep others waiting for days.
type logTally struct {
	isOff bool

	mu    sync.Mutex
	share share
	bytes int
}

func (t *logTally) add(ctx context.Context, bytes int) error {
	if t.isOff {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes += bytes
	return t.share.reserve(ctx, t.bytes)
}

// sendAll merges as many at a time as may be open.
func (m *logMerger) sendAll(ctx context.Context, sources []logSource) error {
	for some := range slices.Chunk(sources, openLogs) {
		if err := m.send(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// send merges logs, each of which is in order already, holding one line of each.
func (m *logMerger) send(ctx context.Context, sources []logSource) error {
	readers := make([]*logReader, len(sources))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	held := &logTally{share: m.newShare(holdsNothing), isOff: m.options.Follow}
	defer held.share.Release()
	if err := held.add(ctx, len(sources)*bytesOfALogReader); err != nil {
		return err
	}
	var opening errgroup.Group
	opening.SetLimit(openingLogs)
	for i, source := range sources {
		opening.Go(func() (err error) {
			readers[i], err = m.open(ctx, source, held)
			return err
		})
	}
	err := opening.Wait()
	opened := slices.DeleteFunc(slices.Clone(readers), func(reader *logReader) bool { return reader == nil })
	for _, reader := range opened {
		defer reader.Close() //nolint:errcheck // It is only read.
	}
	if err != nil {
		return err
	}
	if err := m.merge(opened); err != nil {
		return err
	}
	for i, source := range sources {
		if source.progress != nil {
			source.progress.note(readers[i])
		}
	}
	return nil
}

func (m *logMerger) merge(readers []*logReader) error {
	var unfinished []*logReader
	for _, reader := range readers {
		more, err := m.advance(reader)
		if err != nil {
			return err
		}
		if more {
			unfinished = append(unfinished, reader)
		}
	}
	var batch []LogLine
	var failure error
	for size := 0; len(unfinished) > 0 && failure == nil; {
		first := slices.MinFunc(unfinished, func(a, b *logReader) int { return a.at.Compare(b.at) })
		if m.grep == nil || m.grep.MatchString(first.text) {
			line := m.take(first)
			batch, size = append(batch, line), size+len(line.PodName)+len(line.Content)
		}
		if size >= logBatchBytes || len(batch) > 0 && m.options.Follow && first.mayBlock() {
			if err := sendNow(m.out, batch...); err != nil {
				return err
			}
			batch, size = batch[:0], 0
		}
		var more bool
		more, failure = m.advance(first)
		if !more {
			unfinished = slices.DeleteFunc(unfinished, func(reader *logReader) bool { return reader == first })
		}
	}
	if err := sendNow(m.out, batch...); err != nil {
		return err
	}
	return failure
}

// advance moves a reader to its following line, if it has one that is within the limit.
func (m *logMerger) advance(reader *logReader) (more bool, _ error) {
	if reader.given >= m.limitBytes {
		return false, nil
	}
	more = reader.next()
	if reader.err != nil {
		return false, Errorf(CodeUnavailable, "the log of pod %s broke off: %v", reader.pod, reader.err)
	}
	return more, nil
}

// take gives the reader's current line, and counts it against the limit.
func (m *logMerger) take(reader *logReader) LogLine {
	content := reader.text
	if m.timestamps {
		content = reader.at.Format(time.RFC3339Nano) + " " + content
	}
	content = content[:min(len(content), m.limitBytes-reader.given)]
	reader.given += len(content) + len("\n")
	return LogLine{PodName: reader.pod, Content: content}
}

// open gives nil if there is no such log.
func (m *logMerger) open(ctx context.Context, source logSource, held *logTally) (*logReader, error) {
	unread := ErrNotFound
	if !source.onlySaved {
		options := m.options
		options.Container = source.container
		log, err := m.pods.Logs(ctx, source.pod, options)
		if err == nil {
			return newLogReader(source.pod.Name, log), nil
		}
		unread = err
	}
	// The pod may have gone since the history was read, or its machine may not answer.
	reader, err := m.openSaved(ctx, source, held)
	if source.problem != "" && errors.Is(err, ErrNotFound) {
		reader, err = newLogReader(source.pod.Name, io.NopCloser(strings.NewReader(""))), nil
	}
	switch {
	case err == nil && source.problem != "":
		reader.closingNote, reader.at = "wakeline: "+source.problem, source.endedAt
		return reader, nil
	case !errors.Is(err, ErrNotFound):
		return reader, err
	case errors.Is(unread, ErrNotFound):
		return nil, nil
	}
	return nil, Errorf(CodeUnavailable, "the log of pod %s cannot be read: %v", source.pod.Name, unread)
}

// openSaved applies the options as the kubelet does: the tail first, and then the time.
func (m *logMerger) openSaved(ctx context.Context, source logSource, held *logTally) (*logReader, error) {
	if m.options.Previous {
		return nil, ErrNotFound // Only a container's last run is saved.
	}
	compressed, err := m.store.SavedLog(ctx, source.pod.Owner.UID, source.pod.Name, source.container)
	if err != nil {
		return nil, err
	}
	if err := held.add(ctx, len(compressed)); err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	skipped, progress := 0, cmp.Or(source.progress, &logProgress{})
	var lines io.Reader = text
	if progress.hasBegun {
		first := newLogReader("", text)
		first.next()
		lines, err = io.MultiReader(progress.gapBefore(first.at), text), text.Reset(bytes.NewReader(compressed))
	} else if tail := m.options.TailLines; tail != nil {
		count := 0
		for counter := newLogReader("", text); counter.next(); {
			count++
		}
		skipped, err = count-int(*tail), text.Reset(bytes.NewReader(compressed))
	}
	reader := newLogReader(source.pod.Name, io.NopCloser(lines))
	reader.skip = skipped
	if m.options.SinceTime != nil {
		reader.since = m.options.SinceTime.Time
	} else if seconds := m.options.SinceSeconds; seconds != nil {
		reader.since = m.store.Now().Add(-time.Duration(*seconds) * time.Second)
	}
	progress.resume(reader)
	return reader, err
}
