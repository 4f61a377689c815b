package projections

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/trace"
	"github.com/wakeline/wakeline/events"
)

// TraceSpan is a span of OpenTelemetry: a run, a node, or a wait of either.
type TraceSpan struct {
	TraceID    string `json:"traceId"`
	ID         string `json:"spanId"`
	Parent     string `json:"parentSpanId,omitempty"`
	TraceState string `json:"traceState,omitempty"`

	Name  string    `json:"name"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Phase is empty for a wait. Error is set if it is Failed or Error.
	Phase      events.Phase    `json:"phase,omitempty"`
	Error      string          `json:"error,omitempty"`
	Attributes TraceAttributes `json:"attributes,omitempty"`
}

// Trace folds a workflow's history into the spans of its latest run.
type Trace struct {
	workflow *history.Workflow
	timeline Timeline
	waits    waits
	run      trace.Run
	began    time.Time
	// earlier has the nodes that a retry has left as they were. They are an earlier run's.
	earlier map[*history.Node]bool
}

// NewTrace is that of a history before its first event.
func NewTrace(stream events.Stream) *Trace {
	return &Trace{
		workflow: history.New(stream), timeline: TimelineOf(nil, time.Time{}), waits: newWaits(), run: trace.Run{UID: stream.UID},
	}
}

// Apply folds one record in.
func (t *Trace) Apply(record events.Record) {
	w := t.workflow
	w.Apply(record)
	switch e := record.Event.(type) {
	case events.WorkflowSubmitted:
		t.run.Trace, t.began = e.Trace, record.Time
	case events.WorkflowImported:
		t.began = cmp.Or(w.StartedAt, w.CreatedAt)
	case events.WorkflowRetried:
		t.run.Retries, t.began, t.waits = w.Retries(), record.Time, newWaits()
		t.earlier = map[*history.Node]bool{}
		for _, n := range w.Nodes {
			t.earlier[n] = n.Finished()
		}
	}
	t.timeline.note(record)
	t.waits.note(w, record)
}

// HasEnded reports whether the latest run has.
func (t *Trace) HasEnded() bool { return t.workflow.Finished() }

// Spans has each span after its parent. What has not ended goes on until the run's end, or else until now.
func (t *Trace) Spans(now time.Time) iter.Seq[TraceSpan] {
	w := t.workflow
	end := cmp.Or(w.FinishedAt, now)
	return func(yield func(TraceSpan) bool) {
		if !yieldWithWaits(yield, t.spanOfRun(end), t.waitsOfRun(end)) {
			return
		}
		for _, n := range w.Nodes {
			if t.hasSpan(n) && !yieldWithWaits(yield, t.spanOfNode(n, end), t.waitsOfNode(n, end)) {
				return
			}
		}
	}
}

// hasSpan leaves out the groups of a steps template, which have no name.
func (t *Trace) hasSpan(n *history.Node) bool { return n.Type != events.NodeStepGroup && !t.earlier[n] }

func (t *Trace) span(node, name string, outcome history.Outcome, start, end time.Time) TraceSpan {
	span := TraceSpan{
		TraceID: t.run.TraceID(), ID: t.run.SpanID(node), TraceState: t.run.State,
		Name: abridged(name), Start: later(start, t.began), Phase: outcome.Phase,
	}
	span.End = later(cmp.Or(outcome.FinishedAt, end), span.Start)
	if outcome.Phase.Unsuccessful() {
		span.Error = abridged(cmp.Or(outcome.Message, string(outcome.Phase)))
	}
	return span
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (t *Trace) spanOfRun(end time.Time) TraceSpan {
	w := t.workflow
	span := t.span("", seriesOf(w), w.Outcome, t.began, end)
	span.Parent, span.Attributes = t.run.Parent, attributesOfRun(w)
	return span
}

func (t *Trace) spanOfNode(n *history.Node, end time.Time) TraceSpan {
	name := cmp.Or(n.StepName(), n.Template, n.ShortName())
	if n.Type == events.NodeContainer {
		name = n.ShortName()
	}
	span := t.span(n.Name, name, n.Outcome, n.StartedAt, end)
	span.Parent, span.Attributes = t.run.SpanID(""), attributesOfNode(t.workflow, n)
	for above := cmp.Or(n.Parent, n.Owner); above != nil; above = cmp.Or(above.Parent, above.Owner) {
		if t.hasSpan(above) {
			span.Parent = t.run.SpanID(above.Name)
			break
		}
	}
	return span
}

// waitsOfRun begin with all the time before its start, which a wait for a lock may be part of.
func (t *Trace) waitsOfRun(end time.Time) []*wait {
	return append([]*wait{{activity: Queued, from: t.began, to: cmp.Or(t.workflow.StartedAt, end)}}, t.waits.of[nil]...)
}

func (t *Trace) waitsOfNode(n *history.Node, end time.Time) []*wait {
	found := slices.Clone(t.waits.of[n])
	if n.Pod == nil {
		return found
	}
	pod := &Part{Node: n, Phase: n.Phase, Began: n.StartedAt, Ended: cmp.Or(n.FinishedAt, end)}
	for _, stretch := range t.timeline.Spans(pod) {
		if stretch.Activity == Queued {
			found = append(found, &wait{activity: Queued, from: stretch.From, to: stretch.To})
		}
	}
	return found
}

func yieldWithWaits(yield func(TraceSpan) bool, span TraceSpan, waits []*wait) bool {
	if !yield(span) {
		return false
	}
	for i, w := range waits {
		inner := TraceSpan{
			TraceID: span.TraceID, ID: trace.WaitID(span.ID, i), Parent: span.ID, TraceState: span.TraceState,
			Name: string(w.activity), Start: w.from, End: cmp.Or(w.to, span.End), Attributes: attributesOfWait(w),
		}
		if inner.End.After(inner.Start) && !yield(inner) {
			return false
		}
	}
	return true
}
