package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	tracePage, traceBatch = 100, 1_000
	tracePoll             = time.Second
	longestTracePause     = 30 * time.Second
	// traceLease outlasts one try of a batch with the pause after it.
	traceLease = 2 * time.Minute
	// firstTraces is how far back the first export looks, which spares it a long history that has none.
	firstTraces = time.Hour
)

// errTracesTaken says that another replica is sending these traces, or has sent them.
var errTracesTaken = errors.New("another replica has the traces")

// TraceStore keeps one place in the audit feed: every run that ended before it has been exported.
type TraceStore interface {
	Histories
	Now() time.Time
	Audit(ctx context.Context, query projections.AuditQuery) (projections.AuditPage, error)
	TraceCursor(ctx context.Context) (projections.AuditCursor, error)
	// HoldTraceCursor is false if the cursor is elsewhere, or is held by another.
	HoldTraceCursor(ctx context.Context, at projections.AuditCursor, holder string, length time.Duration) (bool, error)
	// MoveTraceCursor also lets go of it. It does nothing if the cursor is elsewhere.
	MoveTraceCursor(ctx context.Context, from, to projections.AuditCursor) error
}

// TraceCollector takes spans. An error of Send is transient unless it is a *SpansRefused.
type TraceCollector interface {
	Encode(spans []projections.TraceSpan) ([]byte, error)
	Send(ctx context.Context, encoded []byte) error
}

// SpansRefused is a collector's last word on a batch. Count is 0 if it has refused all of it.
type SpansRefused struct {
	Count  int
	Reason string
}

func (r *SpansRefused) Error() string { return r.Reason }

// TraceMeter counts what becomes of spans.
type TraceMeter interface {
	SpansExported(taken, refused int)
	ExportFailed()
}

// Tracer exports the spans of each run that ends, at least once. It follows the audit feed, so no workflow writes
// anything for it or waits for it. All replicas run one, and whichever sees a run's end first sends it.
type Tracer struct {
	Store     TraceStore
	Collector TraceCollector
	Meter     TraceMeter
	Memory    *memory.Budget
	Replica   string
	Log       zerolog.Logger
	// Sleep waits, or gives ctx's error.
	Sleep func(ctx context.Context, length time.Duration) error
}

// Run exports until ctx ends.
func (t *Tracer) Run(ctx context.Context) {
	for failing := false; ; {
		more, err := t.Export(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			t.Log.Error().Err(err).Msg("cannot export traces")
		}
		failing = err != nil
		if !more && t.Sleep(ctx, tracePoll) != nil {
			return
		}
	}
}

var endsOfRuns = []string{
	events.Name(events.WorkflowSucceeded{}), events.Name(events.WorkflowFailed{}),
	events.Name(events.WorkflowErrored{}), events.Name(events.WorkflowAbandoned{}),
}

// Export sends the next page of runs, waiting out a collector that is down. It says whether more have ended.
func (t *Tracer) Export(ctx context.Context) (more bool, _ error) {
	cursor, page, err := t.nextPage(ctx)
	if err != nil || len(page.Events) == 0 {
		return false, err
	}
	export := &traceExport{Tracer: t, cursor: cursor}
	err = export.runs(ctx, page.Events)
	if errors.Is(err, errTracesTaken) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// A replica that is stopping still records what it has sent.
	call, cancel := context.WithTimeout(context.WithoutCancel(ctx), LeaseLength)
	defer cancel()
	if err := t.Store.MoveTraceCursor(call, cursor, page.Cursor); err != nil {
		return false, err
	}
	return page.More, nil
}

func (t *Tracer) nextPage(ctx context.Context) (projections.AuditCursor, projections.AuditPage, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cursor, err := t.Store.TraceCursor(ctx)
	if err != nil {
		return "", projections.AuditPage{}, err
	}
	query := projections.AuditQuery{Types: endsOfRuns, After: cursor, Limit: tracePage}
	if cursor == "" {
		query.Since = t.Store.Now().Add(-firstTraces)
	}
	page, err := t.Store.Audit(ctx, query)
	return cursor, page, err
}

// traceExport is one page on its way. Spans wait encoded, so that a slow collector holds no folded workflow in memory.
type traceExport struct {
	*Tracer
	cursor  projections.AuditCursor
	spans   []projections.TraceSpan
	batches []spanBatch
}

type spanBatch struct {
	encoded []byte
	count   int
}

func (e *traceExport) runs(ctx context.Context, ends []projections.AuditEntry) error {
	if err := e.hold(ctx); err != nil {
		return err
	}
	for _, end := range ends {
		err := catchPanic(e.Log, end.UID, func() error { return e.addRun(ctx, end) })
		_, hasPanicked := errors.AsType[*panicError](err)
		_, isTooLarge := errors.AsType[*TooLargeError](err)
		if hasPanicked || isTooLarge {
			e.Log.Warn().Err(err).Str("namespace", end.Namespace).Str("workflow", end.Name).Msg("a run has no trace")
		} else if err != nil {
			return fmt.Errorf("trace workflow %s/%s: %w", end.Namespace, end.Name, err)
		}
		if err := e.sendBatches(ctx); err != nil {
			return err
		}
	}
	if err := e.closeBatch(); err != nil {
		return err
	}
	return e.sendBatches(ctx)
}

func (e *traceExport) hold(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	isHeld, err := e.Store.HoldTraceCursor(ctx, e.cursor, e.Replica, traceLease)
	if err == nil && !isHeld {
		return errTracesTaken
	}
	return err
}

func (e *traceExport) addRun(ctx context.Context, end projections.AuditEntry) error {
	ctx, cancel := context.WithTimeout(ctx, traceLease)
	defer cancel()
	first, err := e.Store.Events(ctx, end.UID, 0, 1)
	if err != nil || len(first) == 0 { // It has been purged.
		return err
	}
	if submitted, _ := first[0].Event.(events.WorkflowSubmitted); !submitted.Trace.Exported {
		return nil
	}
	claim := e.Memory.Reads.Claim()
	defer claim.Release()
	trace, err := e.fold(ctx, end, claim)
	if err != nil || trace == nil {
		return err
	}
	for span := range trace.Spans(end.Time) {
		e.spans = append(e.spans, span)
		if len(e.spans) < traceBatch {
			continue
		}
		if err := e.closeBatch(); err != nil {
			return err
		}
	}
	return nil
}

// fold stops at the run's end, since the workflow may have been retried since. It gives nil if that event ends no run.
func (e *traceExport) fold(ctx context.Context, end projections.AuditEntry, claim *memory.Claim) (*projections.Trace, error) {
	trace := projections.NewTrace(events.Stream{UID: end.UID, Kind: end.Kind, Namespace: end.Namespace, Name: end.Name})
	for cursor, bytes := NewCursor(e.Store, end.UID, 0), 0; !cursor.Ended(); {
		page, err := cursor.Peek(ctx)
		if err != nil {
			return nil, err
		}
		bytes += page.Weight()
		if bytes > e.Memory.OneWorkflow() {
			return nil, &TooLargeError{e.Memory.Bytes}
		}
		if err := claim.Await(ctx, bytes); err != nil {
			return nil, err
		}
		for _, record := range page.Records {
			hadEnded := trace.HasEnded()
			trace.Apply(record)
			if record.Version < end.Version {
				continue
			}
			if hadEnded { // It was abandoned in its clean-up.
				return nil, nil
			}
			return trace, nil
		}
		cursor.Pass(page)
	}
	return nil, nil
}

func (e *traceExport) closeBatch() error {
	if len(e.spans) == 0 {
		return nil
	}
	encoded, err := e.Collector.Encode(e.spans)
	if err != nil {
		return fmt.Errorf("encode spans: %w", err)
	}
	e.batches, e.spans = append(e.batches, spanBatch{encoded, len(e.spans)}), nil
	return nil
}

func (e *traceExport) sendBatches(ctx context.Context) error {
	for _, batch := range e.batches {
		if err := e.send(ctx, batch); err != nil {
			return err
		}
	}
	e.batches = nil
	return nil
}

// send tries until the collector has given its last word.
func (e *traceExport) send(ctx context.Context, batch spanBatch) error {
	for pause := tracePoll; ; pause = min(2*pause, longestTracePause) {
		if err := e.hold(ctx); err != nil {
			return err
		}
		err := e.Collector.Send(ctx, batch.encoded)
		refusal, isRefused := errors.AsType[*SpansRefused](err)
		switch {
		case err == nil:
			e.Meter.SpansExported(batch.count, 0)
			return nil
		case isRefused:
			refused := min(cmp.Or(refusal.Count, batch.count), batch.count)
			e.Meter.SpansExported(batch.count-refused, refused)
			e.Log.Warn().Err(err).Int("spans", refused).Msg("the collector has refused spans")
			return nil
		case pause == tracePoll && ctx.Err() == nil:
			e.Log.Warn().Err(err).Msg("cannot reach the collector; traces wait for it")
		}
		e.Meter.ExportFailed()
		if err := e.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
