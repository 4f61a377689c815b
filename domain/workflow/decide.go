package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

const (
	// MaxNodes bounds a workflow, so that a runaway recursion ends.
	MaxNodes = 250_000
	// MaxDepth bounds templates inside templates.
	MaxDepth = 100
	// MaxValueBytes bounds the names, inputs, items and outputs that a workflow's nodes hold.
	MaxValueBytes = 1 << 30
	// These cut a large fan-out into commits, so that its first pods start at once and memory stays bounded.
	eventsPerDecision = 256
	bytesPerDecision  = 8 << 20
)

// Input is a command, an observation or the outcome of an effect.
type Input interface{ decide(d *decision) }

// decision is one call of Decide.
type decision struct {
	*State
	*events.Journal
	now time.Time
	// room is the number of events after which nothing more starts.
	room  int
	moves []madeMove
}

// Decide applies and returns the events that follow from the inputs and the time.
func (s *State) Decide(now time.Time, inputs ...Input) []events.Record {
	s.resolve()
	d := &decision{State: s, now: now, room: eventsPerDecision}
	bytesBefore := s.valueBytes
	d.Journal = events.NewJournal(s.Version, now, func(record events.Record) {
		s.applyOwn(record)
		if s.valueBytes-bytesBefore >= bytesPerDecision {
			d.room = min(d.room, len(d.Records))
		}
	})
	for _, input := range inputs {
		if s.Halted == "" || heededWhenHalted(input) {
			d.take(input)
		}
	}
	d.pollHooks()
	d.followUp()
	d.recordMoves()
	return d.Records
}

// followUp ends a decision with all that its inputs and the time allow.
func (d *decision) followUp() {
	if d.Halted != "" {
		d.take(Halt{Reason: d.Halted})
	} else if !d.Finished() {
		d.take(begin{})
		d.workOffAgenda()
		// Its last pods may have finished in time while nobody was watching, so they are asked for first.
		if d.livePods.len() == 0 || !d.checkedAt.Before(d.deadline) {
			d.take(checkDeadline{})
			d.workOffAgenda()
		}
	}
	d.take(wrapUp{})
}

// begin starts the workflow and its root.
type begin struct{}

func (begin) decide(d *decision) { d.begin() }

// checkDeadline winds down a workflow that has run out of time.
type checkDeadline struct{}

func (checkDeadline) decide(d *decision) {
	if d.hasWorkLeft() || d.isPaused() {
		d.enforceDeadline()
	}
}

// advanceNode gives one node its turn.
type advanceNode struct {
	node *Node
	// podChecked says that this process has asked for the node's pod since its timer fell due.
	podChecked bool
}

func (m advanceNode) decide(d *decision) { d.advance(m.node) }

// wrapUp is what follows from the workflow as a whole: its outcome, its budget and its clean-up.
type wrapUp struct{}

func (wrapUp) decide(d *decision) {
	if d.Halted != "" {
		d.whileHalted()
		return
	}
	if !d.Finished() {
		d.conclude()
	}
	d.translateBudget()
	d.expire()
	d.collectArtifacts()
}

// applyOwn refuses to let a decision write a history that could not be read back.
func (s *State) applyOwn(record events.Record) {
	wasSound := s.halt.corrupt == ""
	s.Apply(record)
	s.resolve()
	if wasSound && s.halt.corrupt != "" {
		panic(s.halt.corrupt)
	}
}

func (s *State) hasWorkLeft() bool { return len(s.Nodes) == 0 || !s.Nodes[0].isOver() }

func (d *decision) workOffAgenda() {
	for d.mayMove() && !d.isFull() {
		n := d.takeNext(d.now)
		if n == nil {
			return
		}
		d.take(advanceNode{node: n, podChecked: n.wasCheckedSinceDue()})
	}
}

// takeNext takes the node whose turn it is off the agenda, the timers or the starved. It gives nil if none can move.
func (s *State) takeNext(now time.Time) *Node {
	switch {
	case s.agenda.len() > 0:
		return s.agenda.pop()
	case moment.Reached(s.timers.next(), now):
		due := s.timers[0]
		s.timers.set(due, time.Time{})
		return due
	case s.canFeedStarved():
		return s.starved.pop()
	}
	return nil
}

func (d *decision) isFull() bool { return len(d.Records) >= d.room }

// advance moves one node as far as it can go. It does no harm if nothing has changed.
func (d *decision) advance(n *Node) {
	if d.isInsideHeld(n) {
		return
	}
	if n.awaitsHooks {
		d.advanceHooks(n)
	}
	if n.Held {
		d.advanceHeld(n)
	}
	if n.Finished() || n.Held {
		return
	}
	switch n.Type {
	case events.NodePod, events.NodeHTTP:
		d.advancePod(n)
	case events.NodeSuspend:
		d.advanceSuspend(n)
	case events.NodeRetry:
		d.advanceRetry(n)
	case events.NodeSteps:
		d.advanceSteps(n)
	case events.NodeDAG:
		d.advanceDAG(n)
	case events.NodeTaskGroup:
		d.advanceTaskGroup(n)
	}
}

// cutOff says why nothing new may start inside the node, if that is so.
func (d *decision) cutOff(n *Node) reason {
	switch {
	case d.windsDown(n):
		return reason{cause: d.windDown.cause, message: d.windDown.message}
	case moment.Reached(n.deadline.At, d.now):
		return reason{cause: events.CauseDeadline, message: n.deadline.Message}
	}
	return reason{}
}

func (s *State) hasRoomForPod() bool {
	limit := s.Program.Spec.Parallelism
	return limit == nil || int64(s.livePods.len()-s.servingPods) < *limit
}

func (s *State) canFeedStarved() bool {
	return s.starved.len() > 0 && s.hasRoomForPod() && !s.isPaused()
}

// mayStartIn reports whether the workflow as a whole has room for another node. If not, n is looked
// at again when it may have.
func (d *decision) mayStartIn(n *Node) bool {
	switch {
	case d.enforceDeadline():
	case len(d.Nodes) >= MaxNodes:
		d.abort("the workflow has reached the limit of %d nodes", MaxNodes)
	case d.valueBytes >= MaxValueBytes:
		d.abort("the workflow has reached the limit of %d MiB of parameters and node names", MaxValueBytes>>20)
	case d.isFull():
		d.agenda.add(n)
	case !d.hasRoomForPod() || d.isPaused():
		d.starved.add(n)
	default:
		return true
	}
	return false
}

func (d *decision) end(phase events.Phase, end events.NodeEnd) {
	d.endAs(events.ActorController, phase, end)
}

// endAs is the one way in which a node that has started finishes.
func (d *decision) endAs(actor string, phase events.Phase, end events.NodeEnd) {
	n := d.Node(end.Node)
	if n.Pod != nil {
		d.endMembers(n, phase, reason{cause: end.Cause, message: end.Message})
	}
	switch phase {
	case events.Succeeded:
		end.Cause = ""
		d.EmitAs(actor, events.NodeSucceeded{NodeEnd: end})
	case events.Failed:
		d.EmitAs(actor, events.NodeFailed{NodeEnd: end})
	default:
		d.EmitAs(actor, events.NodeErrored{NodeEnd: end})
	}
	d.memoize(n)
	d.releaseClaim(n.claim)
	d.emitNodeMetrics(n, atEnd)
}

func (d *decision) fail(n *Node, why reason) { d.end(events.Failed, why.endOf(n)) }
