package api

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

type savedLogs interface {
	SavedLog(ctx context.Context, workflowUID, pod, container string) (compressed []byte, err error)
}

// logSource is one container's log, and what the history says of where it is.
type logSource struct {
	pod       pod.Ref
	container string
	// onlySaved says that the pod has been deleted, or has no more than was saved.
	onlySaved bool
	// problem says what is missing from the saved log of a step that ended at endedAt.
	problem string
	endedAt time.Time
}

// open gives nil if there is no such log.
func (l *logRequest) open(ctx context.Context, source logSource) (*logReader, error) {
	unread := controller.ErrNotFound
	if !source.onlySaved {
		options := l.options
		options.Container = source.container
		var log io.ReadCloser
		if log, unread = l.Logs.Logs(ctx, source.pod, options); unread == nil {
			return newLogReader(source.pod.Name, log), nil
		}
	}
	// The pod may have gone since the history was read, or its machine may not answer.
	reader, err := l.openSaved(ctx, source)
	if source.problem != "" && errors.Is(err, controller.ErrNotFound) {
		reader, err = newLogReader(source.pod.Name, http.NoBody), nil
	}
	switch {
	case err == nil && source.problem != "":
		reader.closingNote, reader.at = "wakeline: "+source.problem, source.endedAt
		return reader, nil
	case !errors.Is(err, controller.ErrNotFound):
		return reader, err
	case errors.Is(unread, controller.ErrNotFound):
		return nil, nil
	}
	return nil, &Error{Code: codeUnavailable, Message: "the log of pod " + source.pod.Name + " cannot be read: " + unread.Error()}
}

// openSaved applies the options as the kubelet does: the tail first, and then the time.
func (l *logRequest) openSaved(ctx context.Context, source logSource) (*logReader, error) {
	if l.options.Previous {
		return nil, controller.ErrNotFound // Only a container's last run is saved.
	}
	compressed, err := l.Store.SavedLog(ctx, source.pod.Owner.UID, source.pod.Name, source.container)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	skipped := 0
	if tail := l.options.TailLines; tail != nil {
		lines := 0
		for counter := newLogReader("", text); counter.next(); {
			lines++
		}
		skipped, err = lines-int(*tail), text.Reset(bytes.NewReader(compressed))
	}
	reader := newLogReader(source.pod.Name, text)
	if reader.skip = skipped; l.options.SinceTime != nil {
		reader.since = l.options.SinceTime.Time
	} else if seconds := l.options.SinceSeconds; seconds != nil {
		reader.since = l.Store.Now().Add(-time.Duration(*seconds) * time.Second)
	}
	return reader, err
}
