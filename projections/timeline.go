package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Activity is what a part does during a Span.
type Activity string

// The activities. Held is the wait for a lock or a cache, and Queued that for a pod to be scheduled and started.
const (
	Held      Activity = "held"
	Queued    Activity = "queued"
	Working   Activity = "running"
	Backoff   Activity = "backoff"
	Suspended Activity = "suspended"
)

// Span is a stretch of a part's time. Phase is that of the attempt that it belongs to.
type Span struct {
	Activity Activity
	From, To time.Time
	Phase    events.Phase
}

// Timeline says where the time of a graph's parts went.
type Timeline struct {
	now time.Time
	// admitted has the zero time for a node that is still held.
	admitted, running, backoff map[string]time.Time
}

// TimelineOf reads what a state does not keep. What has not ended goes on until now.
func TimelineOf(history []events.Record, now time.Time) Timeline {
	t := Timeline{now, map[string]time.Time{}, map[string]time.Time{}, map[string]time.Time{}}
	for _, record := range history {
		t.note(record)
	}
	return t
}

func (t Timeline) note(record events.Record) {
	switch e := record.Event.(type) {
	case events.NodeStarted:
		delete(t.running, e.Node) // A retry of the workflow uses the name again.
		delete(t.backoff, e.Node)
		delete(t.admitted, e.Node)
		if e.Held {
			t.admitted[e.Node] = time.Time{}
		}
	case events.NodeAdmitted:
		t.admitted[e.Node] = record.Time
	case events.PodRunning:
		t.running[e.Node] = record.Time
	case events.ContainerRunning:
		t.running[e.Node] = record.Time
	case events.RetryScheduled:
		t.backoff[e.Node] = e.DueAt
	}
}

// Spans are in order, and leave no gap but where a step waited for room to make its next attempt.
func (t Timeline) Spans(p *Part) (spans []Span) {
	if p.Began.IsZero() {
		return nil
	}
	from, end := p.Began, cmp.Or(p.Ended, t.now)
	until := func(activity Activity, to time.Time) {
		if to.After(from) {
			spans, from = append(spans, Span{activity, from, to, p.Phase}), to
		}
	}
	if p.Node == nil {
		until(Working, end)
		return spans
	}
	if admitted, wasHeld := t.admitted[p.Node.Name]; wasHeld {
		until(Held, cmp.Or(admitted, end))
	}
	switch started, seen := t.running[p.Node.Name]; {
	case p.Node.Type == events.NodeRetry:
		for i, attempt := range p.Attempts {
			if i > 0 {
				until(Backoff, attempt.Began)
			}
			spans, from = append(spans, t.Spans(attempt)...), cmp.Or(attempt.Ended, end)
		}
		if !t.backoff[p.Node.Name].IsZero() && !p.Latest().Ended.IsZero() {
			until(Backoff, end)
		}
		return spans
	case p.Node.Type == events.NodeSuspend:
		until(Suspended, end)
	case seen:
		until(Queued, started)
	// A quick pod is first seen when it has ended. It has run if it has an exit code.
	case p.Node.Pod != nil && p.Node.ExitCode == nil && p.Phase != events.Succeeded || p.Phase == events.Pending:
		until(Queued, end)
	}
	until(Working, end)
	return spans
}

// CriticalPath has the parts that the end of this one waited for: the last to end, what that waited for, and so on.
func (t Timeline) CriticalPath(p *Part) map[*Part]bool {
	path := map[*Part]bool{}
	var follow func(among []*Part)
	follow = func(among []*Part) {
		for last := t.lastToEnd(among); last != nil; last = t.lastToEnd(last.Needs) {
			path[last] = true
			follow(last.Parts)
		}
	}
	follow(p.Parts)
	return path
}

// lastToEnd takes the later one of two that ended in one commit, since that may have waited for the other.
func (t Timeline) lastToEnd(parts []*Part) (last *Part) {
	for _, p := range slices.Backward(parts) {
		if !p.Began.IsZero() && (last == nil || cmp.Or(p.Ended, t.now).After(cmp.Or(last.Ended, t.now))) {
			last = p
		}
	}
	return last
}
