package workflow

import (
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Difference is where today's rules first part from a history.
type Difference struct {
	// Version is the place in the history, and Time that of the decision.
	Version int
	Time    time.Time
	// Recorded is nil if nothing more was decided then, and Decided if nothing is today.
	Recorded, Decided *events.Record
	// Problem is set if today's rules refuse a command, fail, or cannot read the history.
	Problem string
}

// Replay makes a history's recorded moves again under today's rules. Each must emit just what it did then, and when the
// time changes no other move may be left to make. Events from before moves were recorded are only folded.
type Replay struct {
	state *State
	// move has the records of the move that is being read.
	move []events.Record
	// wasCut says that the last move left its decision full, with the rest for a later one.
	wasCut     bool
	folded     int
	difference *Difference
}

// NewReplay starts to check a workflow's history.
func NewReplay(stream events.Stream) *Replay { return &Replay{state: New(stream)} }

// Add takes the next record. After a difference it does nothing.
func (r *Replay) Add(record events.Record) {
	switch {
	case r.difference != nil:
	case record.Input == nil && r.move == nil:
		r.folded++
		r.difference = r.fold(record)
	case record.Input == nil:
		r.move = append(r.move, record)
	default:
		r.difference = r.checkMove(&record)
		r.move = []events.Record{record}
	}
}

// Finish gives the first difference, or nil. The history must end with a commit.
func (r *Replay) Finish() *Difference {
	if r.difference == nil {
		r.difference = r.checkMove(nil)
	}
	r.move = nil
	return r.difference
}

// Folded counts the events that have no recorded input, and so were not decided again.
func (r *Replay) Folded() int { return r.folded }

// fold sees that a record fits the state, and that the workflow's end is the one that its nodes give.
func (r *Replay) fold(record events.Record) *Difference {
	found := r.differenceAt(record.Time, []events.Record{record})
	if found.Problem != "" {
		return found
	}
	if phase := endingPhase(record.Event); phase != "" {
		folded, _ := r.state.control.verdict()
		if phase != folded || !r.state.lifecycle.isReadyToEnd() {
			found.Problem = fmt.Sprintf("the events before it do not fold to the phase %s", phase)
			return found
		}
	}
	r.state.Apply(record)
	r.state.resolution.resolve()
	found.Problem = r.state.unusable
	if found.Problem != "" {
		return found
	}
	return nil
}

func endingPhase(event events.Event) events.Phase {
	switch event.(type) {
	case events.WorkflowSucceeded:
		return events.Succeeded
	case events.WorkflowFailed:
		return events.Failed
	case events.WorkflowErrored:
		return events.Error
	}
	return ""
}

// checkMove makes the move in hand. next is the record that follows it, if any does.
func (r *Replay) checkMove(next *events.Record) *Difference {
	if r.move == nil {
		return nil
	}
	now := r.move[0].Time.UTC()
	if found := r.remake(now); found != nil {
		if found.Recorded == nil && next != nil && next.Time.Equal(now) {
			found.Recorded = next
		}
		return found
	}
	if r.wasCut || (next != nil && next.Time.Equal(now)) {
		return nil
	}
	r.passOverPolledHooks()
	return r.compare(now, math.MaxInt, nil, (*State).followUp)
}

func (r *Replay) remake(now time.Time) *Difference {
	refused := r.differenceAt(now, r.move)
	if refused.Problem != "" {
		return refused
	}
	move, err := readMove(r.state, r.move)
	if err != nil {
		refused.Problem = "its input cannot be read: " + err.Error()
		return refused
	}
	r.state.Allowance.Limit = move.SizeLimit
	if command, isCommand := move.With.(Command); isCommand {
		if err := r.state.Check(command); err != nil {
			refused.Problem = "the command is refused: " + err.Error()
			return refused
		}
	}
	room := math.MaxInt
	r.wasCut = move.Room != nil
	if r.wasCut {
		room = *move.Room
	}
	return r.compare(now, room, r.move, move.With.decide)
}

// passOverPolledHooks leaves the moves that any process would have made by now: when it polls hooks is its own affair.
func (r *Replay) passOverPolledHooks() {
	s := r.state
	for n := range s.schedule.agenda.All() {
		if s.hooks.hasPolledHook(n) {
			s.schedule.dequeue(n)
		}
	}
}

// compare runs rules for as long as they emit the wanted records. A panic is the only way to stop them.
func (r *Replay) compare(now time.Time, room int, wanted []events.Record, rules func(*State)) (found *Difference) {
	r.state.pods.markChecked(time.Time{}) // As in a process that has just loaded the workflow, a check of the pods is owed.
	r.state.journal.open(r.state.Version, now, room, func(decided events.Record) {
		if len(wanted) == 0 || !sameRecord(decided, wanted[0]) {
			panic(decided)
		}
		decided.Event = wanted[0].Event
		r.state.applyOwn(decided)
		wanted = wanted[1:]
	})
	defer func() {
		cause := recover()
		if cause == nil && len(wanted) == 0 {
			return
		}
		found = r.differenceAt(now, wanted)
		if decided, isRecord := cause.(events.Record); isRecord {
			found.Decided = &decided
		} else if cause != nil {
			found.Problem = fmt.Sprintf("the rules fail: %v", cause)
		}
	}()
	defer r.state.journal.close()
	r.state.costs.open()
	defer r.state.costs.close()
	rules(r.state)
	return nil
}

// differenceAt is a difference at the first of the records. It has a Problem if that one cannot be checked at all.
func (r *Replay) differenceAt(now time.Time, recorded []events.Record) *Difference {
	found := &Difference{Version: r.state.Version + 1, Time: now}
	if len(recorded) == 0 {
		return found
	}
	found.Recorded = &recorded[0]
	switch event := recorded[0].Event.(type) {
	case events.Unreadable:
		found.Problem = fmt.Sprintf("%s cannot be read: %s", event.Type, event.Cause)
	case events.WorkflowSubmitted, events.WorkflowImported:
	default:
		if r.state.Version == 0 {
			found.Problem = "the history does not begin with WorkflowSubmitted"
		}
	}
	return found
}

// sameRecord goes by the stored form, in which an empty list is none and JSON has no layout.
func sameRecord(a, b events.Record) bool {
	if a.Actor != b.Actor || !a.Time.Equal(b.Time) || reflect.TypeOf(a.Event) != reflect.TypeOf(b.Event) {
		return false
	}
	return reflect.DeepEqual(a.Event, b.Event) || reflect.DeepEqual(events.Tree(a.Event), events.Tree(b.Event))
}
