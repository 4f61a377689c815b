package workflow

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// move is one run of some of the rules.
type move struct {
	run func(*decision)
	// node is set for an advance.
	node *Node
	// full has the decision at its limit, so that nothing starts.
	full, stopsAfterFirst bool
}

// trial is what came of a move.
type trial int

const (
	silent trial = iota
	// strayed is a move whose first event was not the next record. It has changed nothing.
	strayed
	// matched is a move that made the next record. It may have found a difference after that.
	matched
)

// interruption unwinds a move. unexpected is nil if it was only to stop there.
type interruption struct{ unexpected *events.Record }

func (r *Replay) try(m move) trial {
	s := r.state
	before := s.Version
	cause := r.run(m)
	made := strayed
	if s.Version > before {
		made, r.settled = matched, false
	}
	stopped, isInterruption := cause.(interruption)
	found := r.differenceWith(stopped.unexpected)
	switch {
	case cause == nil && made == strayed:
		return silent
	case cause == nil || (isInterruption && stopped.unexpected == nil):
	case !isInterruption:
		found.Problem = fmt.Sprintf("the rules fail: %v", cause)
		r.nearest, r.difference = found, found
		return matched
	case made == strayed:
		if r.nearest.Decided == nil || (found.isOfOneType() && !r.nearest.isOfOneType()) {
			r.nearest = found
		}
		if m.node != nil {
			s.agenda.addFirst(m.node)
		}
	case r.mayBeCut() && canWait(stopped.unexpected.Event):
		if m.node != nil {
			s.agenda.add(m.node) // Those that it has started are there already.
		}
	default:
		r.difference = found
	}
	return made
}

// run applies a move's events for as long as they are the recorded ones, and gives what it panicked with.
func (r *Replay) run(m move) (cause any) {
	s := r.state
	d := &decision{State: s, now: r.now}
	setRoom := func() {
		if d.Records, d.bytesBefore = nil, s.valueBytes; m.full {
			d.bytesBefore -= bytesPerDecision
		}
	}
	d.Journal = events.NewJournal(s.Version, r.now, func(decided events.Record) {
		decided.Version = s.Version + 1
		if len(r.ahead) == 0 || decided.Actor != r.ahead[0].Actor || !agrees(decided.Event, r.ahead[0].Event) {
			if _, isWarning := decided.Event.(events.NodeWarned); isWarning {
				return // It changes no outcome, and an earlier release gave fewer.
			}
			panic(interruption{&decided})
		}
		decided.Event, r.ahead = r.ahead[0].Event, r.ahead[1:]
		s.applyOwn(decided)
		if setRoom(); m.stopsAfterFirst {
			panic(interruption{})
		}
	})
	defer func() { cause, s.checkedAt = recover(), time.Time{} }()
	setRoom()
	m.run(d)
	return nil
}

// canWait reports whether a full decision leaves such an event to the next.
func canWait(event events.Event) bool {
	switch event.(type) {
	case events.NodeStarted, events.NodeSkipped, events.NodeOmitted, events.NodeRejected, events.NodeAdmitted, events.LoopExpanded,
		events.ConfigMapRequested, events.TemplateRequested, events.RepositoryRequested:
		return true
	}
	return false
}

func (r *Replay) differenceWith(decided *events.Record) *Difference {
	found := &Difference{Version: r.state.Version + 1, Time: r.now, Decided: decided}
	if len(r.ahead) > 0 {
		found.Recorded = &r.ahead[0]
	}
	if unreadable, is := r.eventAhead(0).(events.Unreadable); is {
		found.Problem = fmt.Sprintf("%s cannot be read: %s", unreadable.Type, unreadable.Cause)
	}
	return found
}

func (d *Difference) isOfOneType() bool {
	return d.Recorded != nil && d.Decided != nil && reflect.TypeOf(d.Recorded.Event) == reflect.TypeOf(d.Decided.Event)
}

// agrees excuses an earlier release for not having recorded tags and globals.
func agrees(decided, recorded events.Event) bool {
	return sameEvent(decided, recorded) || sameEvent(withValuesOnly(decided), recorded)
}

func withValuesOnly(event events.Event) events.Event {
	switch e := event.(type) {
	case events.WorkflowStarted:
		e.Parameters = WithoutTags(e.Parameters)
		return e
	case events.NodeStarted:
		e.Inputs, e.Artifacts, e.Globals = WithoutTags(e.Inputs), slices.Clone(e.Artifacts), nil
		for i := range e.Artifacts {
			e.Artifacts[i].Tags = nil
		}
		return e
	case events.NodeAdmitted:
		e.Globals = nil
		return e
	case events.LoopExpanded:
		e.Tags = nil
		return e
	}
	return event
}

// sameEvent goes by the stored form, in which an empty list is none and JSON has no layout.
func sameEvent(a, b events.Event) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b) && (reflect.DeepEqual(a, b) || reflect.DeepEqual(events.Tree(a), events.Tree(b)))
}
