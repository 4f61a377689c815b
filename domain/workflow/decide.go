package workflow

import (
	"time"

	"github.com/wakeline/wakeline/events"
)

const (
	// MaxNodes bounds a workflow, so that a runaway recursion ends.
	MaxNodes = 250_000
	// MaxDepth bounds templates inside templates.
	MaxDepth = 100
	// These cut a large fan-out into commits, so that its first pods start at once and memory stays bounded.
	eventsPerDecision = 256
	bytesPerDecision  = 8 << 20
)

// Input is a command, an observation or the outcome of an effect.
type Input interface{ decide(s *State) }

// Decide applies and returns the events that follow from the inputs and the time.
func (s *State) Decide(now time.Time, inputs ...Input) []events.Record {
	s.resolution.resolve()
	sizeBefore := s.Size().Total()
	s.journal.open(s.Version, now, eventsPerDecision, func(record events.Record) {
		shown := s.Size().Shown
		s.applyOwn(record)
		s.sizer.grow(s.Size().Shown - shown)
		if s.Size().Total()-sizeBefore >= bytesPerDecision || s.locks.hasFullCommit() {
			s.journal.fill()
		}
		s.cutIfCostly()
	})
	defer s.journal.close()
	s.costs.open()
	defer s.costs.close()
	s.takePostponed()
	s.take(checkClock{})
	for _, input := range inputs {
		if s.Halted == "" || heededWhenHalted(input) {
			s.take(input)
		}
	}
	s.hooks.pollDue()
	s.followUp()
	if s.sizer.excess() != nil {
		s.journal.sizeLimit = s.Allowance.Limit
	}
	s.journal.recordMoves()
	return s.journal.Records
}

// followUp ends a decision with all that its inputs and the time allow.
func (s *State) followUp() {
	if s.Halted != "" {
		s.take(Halt{Reason: s.Halted})
	} else if !s.Finished() {
		s.take(begin{})
		s.workOffAgenda()
		// Its last pods may have finished in time while nobody was watching, so they are asked for first.
		wereChecked := s.pods.live.Len() == 0 || !s.pods.checkedAt.Before(s.control.deadline)
		if wereChecked && len(s.costs.postponed) == 0 {
			s.take(checkDeadline{})
			s.workOffAgenda()
		}
	}
	s.take(checkLateness{})
	s.take(wrapUp{})
}

// begin starts the workflow and its root.
type begin struct{}

func (begin) decide(s *State) {
	s.sizer.enforce()
	s.lifecycle.begin()
}

// checkDeadline winds down a workflow that has run out of time.
type checkDeadline struct{}

func (checkDeadline) decide(s *State) {
	if s.hasWorkLeft() || s.control.isPaused() {
		s.control.enforceDeadline()
	}
}

// advanceNode gives one node its turn.
type advanceNode struct {
	node *Node
	// podChecked says that this process has asked for the node's pod since its timer fell due.
	podChecked bool
}

func (m advanceNode) decide(s *State) { s.runner.advance(m.node) }

// wrapUp is what follows from the workflow as a whole: its outcome, its budget and its clean-up.
type wrapUp struct{}

func (wrapUp) decide(s *State) {
	if s.Halted != "" {
		s.lifecycle.whileHalted()
		return
	}
	if !s.Finished() {
		s.lifecycle.conclude()
	}
	s.budget.translate()
	s.cleanup.expire()
	s.collection.collect()
}

// applyOwn refuses to let a decision write a history that could not be read back.
func (s *State) applyOwn(record events.Record) {
	wasSound := s.unusable == ""
	s.Apply(record)
	s.resolution.resolve()
	if wasSound && s.unusable != "" {
		panic(s.unusable)
	}
}

func (s *State) workOffAgenda() {
	for s.throttle.mayMove() && !s.journal.isFull() {
		n := s.schedule.takeNext(s.journal.now, s.throttle.canFeedStarved())
		if n == nil {
			return
		}
		s.take(advanceNode{node: n, podChecked: n.wasCheckedSinceDue()})
		s.cutIfCostly()
	}
}
