package workflow

import (
	"time"

	"github.com/wakeline/wakeline/events"
)

// journal is the decision that is being made. It is empty between decisions.
type journal struct {
	*events.Journal
	now time.Time
	// room is the number of events after which nothing more starts.
	room  int
	moves []madeMove
	// sizeLimit is set if the workflow has reached it.
	sizeLimit int
}

// open begins a decision. apply gets each event as it is emitted.
func (j *journal) open(version int, now time.Time, room int, apply func(events.Record)) {
	*j = journal{Journal: events.NewJournal(version, now, apply), now: now, room: room}
}

func (j *journal) close() { *j = journal{} }

// fill leaves no room for anything more to start.
func (j *journal) fill() { j.room = min(j.room, len(j.Records)) }

// note makes a move of what has been emitted since the first record, unless its parts have been noted already.
func (j *journal) note(input Input, first int) {
	isNoted := len(j.moves) > 0 && j.moves[len(j.moves)-1].end > first
	if len(j.Records) > first && !isNoted {
		j.moves = append(j.moves, madeMove{input, first, len(j.Records)})
	}
}

func (j *journal) isFull() bool { return len(j.Records) >= j.room }

// asOf has rules read another time, so that a value made from the clock does not change with the parameters.
func (j *journal) asOf(then time.Time, rules func()) {
	now := j.now
	j.now = then
	defer func() { j.now = now }()
	rules()
}
