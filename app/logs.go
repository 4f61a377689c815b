package app

import (
	"cmp"
	"context"
	"regexp"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/events"
)

const (
	// openLogs bounds the logs that one request reads at once. The others wait their turn.
	openLogs = 128
	// openingLogs is how many of them it asks for at once.
	openingLogs = 8
	// logBatchBytes is how much is gathered for one write, while more is at hand.
	logBatchBytes = 32 << 10
)

// Logs reads the logs of workflows' pods, from the pods or from what was saved of them.
type Logs struct {
	guard   guard
	store   Store
	pods    PodLogs
	finder  finder
	folds   *folds
	streams streams
	changes *Changes
}

// LogLine is one line of a pod's log.
type LogLine struct{ PodName, Content string }

// LogsRequest selects among a workflow's logs. Each filter is off unless it is set.
type LogsRequest struct {
	Ref
	PodName  string
	Grep     *regexp.Regexp
	Selector labels.Selector
	// Earlier asks for the pods that retries have replaced, in place of the current ones.
	Earlier bool
	Options corev1.PodLogOptions
	Out     Sink[LogLine]
}

// Read merges the logs by time. Following reads each from when its pod starts, and ends after the workflow does.
func (l *Logs) Read(ctx context.Context, caller *Caller, request LogsRequest) error {
	if err := l.guard.require(ctx, caller, ReadLogs, request.Ref); err != nil {
		return err
	}
	options := request.Options
	if options.Stream != nil && *options.Stream != corev1.LogStreamAll {
		return Invalid("logOptions.stream: only All is supported")
	}
	// Kubernetes would refuse these, which would look like a pod without a log.
	if seconds := options.SinceSeconds; seconds != nil && (*seconds == 0 || options.SinceTime != nil) {
		return Invalid("logOptions.sinceSeconds: must be above 0, and cannot be combined with sinceTime")
	}
	listing, err := l.finder.find(ctx, events.KindWorkflow, request.Ref, false)
	if err != nil {
		return err
	}
	err = l.streams.run(ctx, caller, func(ctx context.Context) error { return l.send(ctx, listing.Stream, request) })
	return about(events.KindWorkflow, request.Name, err)
}

func (l *Logs) send(ctx context.Context, stream events.Stream, request LogsRequest) error {
	picker := newLogPicker(request)
	var sources []logSource
	follows := false
	err := l.folds.lend(ctx, stream, freshness{}, func(f *folded, _ share) error {
		follows = request.Options.Follow && !request.Earlier && !f.run.Finished()
		sources = picker.pickNew(f)
		return nil
	})
	if err != nil {
		return err
	}
	if err := request.Out.Open(); err != nil {
		return err
	}
	merger := newLogMerger(l.folds.reads, l.pods, request, follows)
	if follows {
		return l.follow(ctx, stream, picker, merger, sources)
	}
	return merger.sendAll(ctx, sources)
}

func (l *Logs) follow(ctx context.Context, stream events.Stream, picker *logPicker, merger *logMerger, sources []logSource) error {
	changes := l.changes.subscribeTo(stream.UID)
	defer changes.close()
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(openLogs)
	var err error
	for finished := false; ; {
		var ofWorkers []logSource
		for _, source := range sources {
			if source.progress != nil {
				ofWorkers = append(ofWorkers, source)
			} else {
				readers.Go(func() error { return merger.send(ctx, []logSource{source}) })
			}
		}
		// Reading these never waits for a step. Merged here, they keep the order of steps that take milliseconds.
		err = merger.sendAll(ctx, ofWorkers)
		if finished || err != nil || ctx.Err() != nil {
			break
		}
		err = l.folds.lend(ctx, stream, freshness{}, func(f *folded, _ share) error {
			sources, finished = picker.pickNew(f), f.run.Finished()
			return nil
		})
		if err != nil {
			break
		}
		if len(sources) == 0 && !finished {
			changes.wait(ctx, picker.patience())
		}
	}
	unread := readers.Wait()
	return cmp.Or(unread, err)
}
