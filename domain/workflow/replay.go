package workflow

import (
	"reflect"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

// A history is checked move by move. A move is one input, one node's advance, or what ends a decision, and
// all that it emits must be what was recorded next. Whole calls of Decide cannot be compared, since a history
// does not say where they began, nor when a process lost its state, which changes the order of the agenda.
// So nodes that can move at the same instant may do so in any order, and when the time changes none may be left.

// The fewest events and bytes after which any release has cut a decision short.
const (
	fewestEventsCut = min(eventsPerDecision, 256)
	fewestBytesCut  = min(bytesPerDecision, 8<<20)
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

// Replay feeds a history's inputs to today's rules. It holds the state and the records of one instant.
type Replay struct {
	state *State
	// ahead are the records of the instant that no move has made yet.
	ahead []events.Record
	now   time.Time
	// versionBefore and bytesBefore are the state's when the instant began.
	versionBefore, bytesBefore int
	// settled says that the last move ended a decision.
	settled bool
	// nearest is the best account so far of why the next record does not come.
	nearest    *Difference
	difference *Difference
}

// NewReplay starts to check a workflow's history.
func NewReplay(stream events.Stream) *Replay { return &Replay{state: New(stream)} }

// Add takes the next record. After a difference it does nothing.
func (r *Replay) Add(record events.Record) {
	if len(r.ahead) > 0 && !r.ahead[0].Time.Equal(record.Time) {
		r.checkInstant()
	}
	if r.difference == nil {
		r.ahead = append(r.ahead, record)
	}
}

// Finish gives the first difference, or nil. The history must end with a commit.
func (r *Replay) Finish() *Difference {
	if len(r.ahead) > 0 {
		r.checkInstant()
	}
	return r.difference
}

func (r *Replay) checkInstant() {
	r.now, r.versionBefore, r.bytesBefore, r.settled = r.ahead[0].Time.UTC(), r.state.Version, r.state.valueBytes, false
	for len(r.ahead) > 0 && r.difference == nil {
		if r.nearest = r.differenceWith(nil); !r.makeNext() {
			r.difference = r.nearest
		}
	}
	if r.difference == nil && !r.settled {
		r.nearest = r.differenceWith(nil)
		if r.try(move{run: (*decision).followUp, full: r.mayBeCut()}) != silent {
			r.difference = r.nearest
		}
	}
	r.ahead = nil
}

// makeNext finds the move that makes the next record, and reports whether there was one.
func (r *Replay) makeNext() bool {
	if _, isUnreadable := r.ahead[0].Event.(events.Unreadable); isUnreadable {
		return false
	}
	if inputs := r.inputsOfNext(); len(inputs) > 0 {
		return r.tryInputs(inputs)
	}
	if s := r.state; s.Program == nil {
		r.nearest.Problem = "the history does not begin with WorkflowSubmitted"
		return false
	} else if s.Halted != "" || s.Finished() {
		return r.tryEnding(false)
	}
	if r.try(move{run: (*decision).begin}) == matched {
		return true
	}
	agenda := r.tryAgenda()
	if agenda == matched || (agenda == strayed && r.tryOutOfTurn()) || r.tryUnannounced() {
		return true
	}
	_, isDeadline := r.ahead[0].Event.(events.DeadlineExceeded)
	return ((agenda == silent || isDeadline || r.mayBeCut()) && r.tryEnding(agenda != silent)) || r.tryInputs(r.refusalsOfNext())
}

func (r *Replay) mayBeCut() bool {
	return r.state.Version-r.versionBefore >= fewestEventsCut || r.state.valueBytes-r.bytesBefore >= fewestBytesCut
}

func (r *Replay) tryInputs(inputs []Input) bool {
	for _, input := range inputs {
		if command, is := input.(Command); is {
			if err := r.state.Check(command); err != nil {
				r.nearest.Problem = "the command is refused: " + err.Error()
				continue
			}
		}
		_, isFact := input.(recordedFact)
		if (r.state.Halted == "" || isFact || heededWhenHalted(input)) && r.try(move{run: input.decide}) == matched {
			return true
		}
	}
	return false
}

func (r *Replay) tryEnding(full bool) bool {
	_, isDeadline := r.ahead[0].Event.(events.DeadlineExceeded)
	made := r.try(move{full: full, stopsAfterFirst: isDeadline, run: func(d *decision) {
		if isDeadline {
			d.checkedAt = d.now // Its pods had been asked for, which leaves no record.
		}
		d.followUp()
	}})
	r.settled = made == matched && !isDeadline
	return made == matched
}

// tryAgenda advances nodes in the order of a process that has never stopped, until one emits something.
func (r *Replay) tryAgenda() trial {
	for r.state.mayMove() {
		n := r.state.takeNext(r.now)
		if n == nil {
			return silent
		}
		if made := r.tryAdvance(n); made != silent {
			return made
		}
	}
	return silent
}

// tryOutOfTurn advances the waiting nodes that the next record may come from.
func (r *Replay) tryOutOfTurn() bool {
	s, candidates := r.state, r.nodesAroundNext()
	if _, isAbort := r.ahead[0].Event.(events.WorkflowAborted); isAbort {
		candidates = slices.Collect(s.agenda.all())
	}
	for _, n := range candidates {
		waits := s.agenda.has(n) || s.starved.has(n) || moment.Reached(n.wakeAt, r.now)
		if waits && r.tryAdvance(n) == matched {
			return true
		}
	}
	return false
}

// tryUnannounced advances a node for a reason that leaves no record: its pod was asked for, or a process
// that had just loaded the workflow looked at its hooks.
func (r *Replay) tryUnannounced() bool {
	for _, n := range r.nodesAroundNext() {
		isDue := r.state.livePods.has(n.Pod) && moment.Reached(n.timer(), r.now)
		if !r.state.mayMove() || (!isDue && !n.awaitsHooks) {
			continue
		}
		p := n.Pod
		if isDue {
			p.verifiedAt = r.now
		}
		made := r.tryAdvance(n)
		if isDue {
			p.verifiedAt = time.Time{}
		}
		if made == matched {
			return true
		}
	}
	return false
}

// nodesAroundNext are the node that the next record is about, or its parent, and those around that.
func (r *Replay) nodesAroundNext() (nodes []*Node) {
	var n *Node
	for _, field := range []string{"Node", "Parent"} {
		if name := reflect.ValueOf(r.ahead[0].Event).FieldByName(field); n == nil && name.IsValid() {
			n = r.state.nodes[name.String()]
		}
	}
	for ; n != nil; n = n.Parent {
		nodes = append(nodes, n)
	}
	return nodes
}

func (r *Replay) tryAdvance(n *Node) trial {
	advance := move{run: func(d *decision) { d.advance(n) }, node: n}
	switch r.ahead[0].Event.(type) {
	case events.DeadlineExceeded, events.WorkflowAborted:
		advance.stopsAfterFirst = true // Any node may have met it, and it puts all of them on the agenda.
	}
	made := r.try(advance)
	if advance.full = true; made == strayed && r.mayBeCut() && r.try(advance) == matched {
		return matched
	}
	return made
}
