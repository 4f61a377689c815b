package workflow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/wakeline/wakeline/events"
)

// A decision is a series of moves: its inputs, the workflow's start, each node's turn, the deadline and the wrap-up.
// A move that emits events is recorded with the first of them, with all that it read beyond the history. So it can be
// made again without knowing the order of the agenda, when a process lost its state, or the moves that came to nothing.

// moveTypes has every move by its stored name. An Input that is not here only hands its parts to take.
var moveTypes = map[string]Input{
	"begin": begin{}, "advance": recordedAdvance{}, "checkDeadline": checkDeadline{}, "wrapUp": wrapUp{},
	"checkClock": checkClock{}, "checkLateness": checkLateness{},

	"submit": Submit{}, "import": Import{}, "shutdown": Shutdown{}, "delete": Delete{}, "retry": Retry{}, "mend": Mend{},
	"suspend": Suspend{}, "unsuspend": Unsuspend{}, "resumeAll": ResumeAll{}, "setNodes": SetNodes{},
	"halt": Halt{}, "resume": Resume{}, "setDeadline": SetDeadline{},

	"podSeen": podObserved{}, "podMissing": podMissing{}, "podSignalled": PodSignalled{},
	"upload": reportUploaded{}, "deliveryFailing": deliveryWatched{},

	"requestWorker": RequestWorker{}, "assignWorker": assignWorker{}, "declineWorker": declineWorker{},
	"poolDelayed": PoolDelayed{}, "stepLost": stepLost{}, "workerSignalled": workerSignalled{},

	"fact": factReported{}, "effectFailed": EffectFailed{}, "effectRecovered": effectRecovered{}, "delayed": Delayed{},
	"budgetApplied": BudgetApplied{}, "imageRead": ImageRead{}, "cacheFound": recordedCacheFound{},
	"lockAnswered": lockAnswered{},
}

var moveNames = func() map[reflect.Type]string {
	names := make(map[reflect.Type]string, len(moveTypes))
	for name, move := range moveTypes {
		names[reflect.TypeOf(move)] = name
	}
	return names
}()

// abridged is a move that another type stands for in the history.
type abridged interface{ recorded() Input }

// restorable is a move whose JSON leaves out what the state or its own events hold, so that nothing is stored twice.
type restorable interface {
	restored(s *State, made []events.Record) Input
}

// storedMove is the form of events.Record.Input.
type storedMove[T any] struct {
	Name string `json:"move"`
	With T      `json:"with,omitzero"`
	// Room is set if the decision became full: the move could start nothing once it had emitted this many events.
	Room *int `json:"room,omitzero"`
	// SizeLimit is set if the workflow had reached it by the end of the decision.
	SizeLimit int `json:"sizeLimit,omitzero"`
}

// madeMove is a move that emitted the decision's records from first up to end.
type madeMove struct {
	input      Input
	first, end int
}

// take decides an input, and notes it as a move if it emitted anything by itself.
func (s *State) take(input Input) {
	first := len(s.journal.Records)
	s.costs.beginMove()
	input.decide(s)
	s.journal.note(input, first)
}

// readMove gives the move that made the records, of which the first holds it.
func readMove(s *State, made []events.Record) (storedMove[Input], error) {
	var stored storedMove[json.RawMessage]
	if err := decodeStrictly(made[0].Input, &stored); err != nil {
		return storedMove[Input]{}, err
	}
	zero, known := moveTypes[stored.Name]
	if !known {
		return storedMove[Input]{}, fmt.Errorf("this release has no move %q", stored.Name)
	}
	target := reflect.New(reflect.TypeOf(zero))
	if len(stored.With) > 0 {
		if err := decodeStrictly(stored.With, target.Interface()); err != nil {
			return storedMove[Input]{}, err
		}
	}
	input := target.Elem().Interface().(Input)
	if short, isRestorable := input.(restorable); isRestorable {
		input = short.restored(s, made)
	}
	return storedMove[Input]{stored.Name, input, stored.Room, stored.SizeLimit}, nil
}

func decodeStrictly(encoded []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	return decoder.Decode(target)
}

func (j *journal) recordMoves() {
	for _, move := range j.moves {
		input := move.input
		if long, isAbridged := input.(abridged); isAbridged {
			input = long.recorded()
		}
		stored := storedMove[Input]{Name: moveNames[reflect.TypeOf(input)], SizeLimit: j.sizeLimit}
		if stored.Name == "" {
			panic(fmt.Sprintf("%T emits events, and is not among moveTypes", input))
		}
		if !reflect.ValueOf(input).IsZero() {
			stored.With = input
		}
		if j.room <= move.end {
			stored.Room = new(max(0, j.room-move.first))
		}
		j.Records[move.first].Input = must(json.Marshal(stored))
	}
}
