package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// overdraftFor is how long a workflow stays folded past the pool's capacity while others wait for that.
const overdraftFor = 5 * time.Second

// errNoRoom says that a stream has a place in the line for memory, and no state until its turn comes.
var errNoRoom = errors.New("the workflow waits for memory")

// ErrShortOfMemory says that a command has waited too long for its workflow to be folded, and has done nothing.
var ErrShortOfMemory = errors.New("the service is busy with other large workflows; ask again")

// TooLargeError says that this process cannot hold a history, which one with more memory has written.
type TooLargeError struct{ Budget int }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the workflow does not fit in Wakeline's memory of %d MiB; raise its limit", e.Budget>>20)
}

// room keeps the controller's folded workflows and its decisions within their pools.
type room struct {
	store  Store
	budget *memory.Budget
}

func newRoom(store Store, budget *memory.Budget) room {
	if budget == nil {
		budget = memory.NewBudget(memory.DefaultBudget)
	}
	return room{store, budget}
}

// load folds a stream's workflow, or gives errNoRoom without waiting. It needs the turn.
func (r room) load(ctx context.Context, s *stream) (*workflow.State, error) {
	if !s.claim.Resize(s.needs) {
		return nil, errNoRoom
	}
	state, err := r.fold(ctx, s.known, func(bytes int) error {
		if s.claim.Resize(max(bytes, s.needs)) {
			return nil
		}
		s.needs = min(2*bytes, r.largest()) // So it does not start over at each page.
		return errNoRoom
	})
	if tooLarge, is := errors.AsType[*TooLargeError](err); is {
		state, err = LoadOutline(ctx, r.store, s.known, tooLarge.Error())
	}
	if err != nil {
		s.claim.Release()
		return nil, err
	}
	s.needs, s.loadedAt = 0, r.store.Now()
	return state, nil
}

// largest is the most that is folded at all. It is far above the limit of a workflow that this process has run.
func (r room) largest() int { return r.budget.Bytes * 3 / 4 }

func (r room) fold(ctx context.Context, identity events.Stream, grow func(bytes int) error) (*workflow.State, error) {
	state := workflow.New(identity)
	for cursor := NewCursor(r.store, identity.UID, 0); !cursor.Ended(); {
		page, err := cursor.Peek(ctx)
		if err != nil {
			return nil, err
		}
		bytes := state.Size().Held + page.Weight()
		if bytes > r.largest() {
			return nil, &TooLargeError{r.budget.Bytes}
		}
		if err := grow(bytes); err != nil {
			return nil, err
		}
		for _, record := range page.Records {
			state.Apply(record)
		}
		cursor.Pass(page)
		state.Tip = cursor.Tip()
	}
	if state.Version == 0 {
		return nil, ErrNotFound
	}
	return state, nil
}

// borrow folds a copy of a workflow that its caller may change, and waits for the memory. release gives that back.
func (r room) borrow(ctx context.Context, identity events.Stream) (_ *workflow.State, release func(), _ error) {
	claim := r.budget.Reads.Claim()
	state, err := r.fold(ctx, identity, func(bytes int) error { return claim.Await(ctx, bytes) })
	return state, claim.Release, err
}

// keep ends a turn: the state stays folded only if there is room for it. It needs the turn.
func (r room) keep(s *stream) {
	if s.workflow == nil {
		return
	}
	held := s.workflow.Size().Held
	fits := s.claim.Resize(held)
	s.claim.Settle()
	if !fits || (s.claim.HoldsOthersUp() && r.store.Now().Sub(s.loadedAt) >= overdraftFor) {
		s.forget()
		s.needs = held + PageBytes
	}
}

// spending counts what one decision makes, from its rules to the end of its commit.
type spending struct {
	claim *memory.Claim
	made  int
	// patience is set for as long as the decision may wait for memory.
	patience context.Context
}

// spend holds a state's decisions to the budget until end.
func (r room) spend(ctx context.Context, state *workflow.State) *spending {
	s := &spending{claim: r.budget.Decisions.Claim(), patience: ctx}
	state.Allowance = workflow.Allowance{Limit: r.budget.OneWorkflow(), Grows: s.grow}
	return s
}

func (s *spending) grow(bytes int) {
	// On its way to the database, an event is copied a few times. The claim is resized only once in each step.
	const copies, step = 4, 64 << 10
	before := s.made
	s.made += bytes
	if s.patience != nil && s.made/step > before/step {
		_ = s.claim.Await(s.patience, copies*s.made) // A rule cannot be stopped. If the time is up, its commit fails.
	}
}

// stopWaiting comes before the decision takes anything that another, which has the memory, may wait for.
func (s *spending) stopWaiting() { s.patience = nil }

func (s *spending) end() {
	s.stopWaiting()
	s.claim.Release()
}

// LoadOutline folds a workflow without its nodes, as halted for that reason.
func LoadOutline(ctx context.Context, store Histories, stream events.Stream, reason string) (*workflow.State, error) {
	state := workflow.New(stream)
	err := Follow(ctx, store, stream.UID, &state.Tip, func(record events.Record) { state.ApplyOutline(record, reason) })
	if err == nil && state.Version == 0 {
		err = ErrNotFound
	}
	return state, err
}
