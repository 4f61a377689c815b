package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections/rebuild"
)

// lockAgreement holds locks and workflows against each other. A grant or a release is one commit to both, so in any
// snapshot they agree, unless the workflow is over: a halted one is abandoned without giving its locks up.
type lockAgreement struct {
	histories *Histories
	// locks and requests are those that have been read. A nil value says that there is nothing to compare.
	locks    map[string]*lock.State
	requests map[string]history.Locks
}

func newLockAgreement(snapshot pgx.Tx) *lockAgreement {
	return &lockAgreement{
		histories: &Histories{queries: on(snapshot), format: events.Current},
		locks:     map[string]*lock.State{}, requests: map[string]history.Locks{},
	}
}

// check gives the problems of a stream of any kind.
func (a *lockAgreement) check(ctx context.Context, folded *rebuild.Folder) ([]string, error) {
	switch {
	case folded.Lock != nil && folded.Lock.Corrupt == "":
		return a.checkHolders(ctx, folded.Lock)
	case folded.Workflow != nil && isComparable(folded.Workflow.History()):
		return a.checkHoldings(ctx, folded.Workflow.History())
	}
	return nil, nil
}

func isComparable(workflow *history.Workflow) bool {
	return !workflow.Finished() && workflow.Fault == ""
}

func (a *lockAgreement) checkHolders(ctx context.Context, state *lock.State) (problems []string, _ error) {
	for _, holder := range state.Holders {
		requests, err := a.requestsOf(ctx, holder.Workflow)
		if err != nil {
			return nil, err
		}
		if requests == nil {
			continue
		}
		if problem := state.Disagreement(holder, requests); problem != "" {
			problems = append(problems, problem)
		}
	}
	return problems, nil
}

func (a *lockAgreement) checkHoldings(ctx context.Context, workflow *history.Workflow) (problems []string, _ error) {
	for _, request := range workflow.Locks.InOrder() {
		if !request.Held {
			continue
		}
		for _, name := range request.Names {
			state, err := a.lockNamed(ctx, name)
			if err != nil {
				return nil, err
			}
			if state != nil && !state.IsHeldBy(events.Ticket{Workflow: workflow.Stream.UID, Request: request.Version}) {
				problems = append(problems, fmt.Sprintf("it holds the lock %s, whose own history does not say so", name))
			}
		}
	}
	return problems, nil
}

// requestsOf gives a workflow's open requests. One that is unknown, and was not purged, has none.
func (a *lockAgreement) requestsOf(ctx context.Context, uid string) (history.Locks, error) {
	if requests, isRead := a.requests[uid]; isRead {
		return requests, nil
	}
	heads, err := a.histories.Heads(ctx, uid)
	if err != nil {
		return nil, err
	}
	if len(heads) == 0 {
		return a.requestsOfAbsent(ctx, uid)
	}
	workflow := history.New(heads[0].Stream)
	err = controller.CatchUp(ctx, a.histories, uid, 0, workflow.Apply)
	if err != nil && !errors.Is(err, events.ErrNewerFormat) {
		return nil, err
	}
	a.requests[uid] = nil
	if err == nil && isComparable(workflow) {
		a.requests[uid] = workflow.Locks
	}
	return a.requests[uid], nil
}

func (a *lockAgreement) requestsOfAbsent(ctx context.Context, uid string) (history.Locks, error) {
	_, err := a.histories.queries.PurgedName(ctx, uid)
	if errors.Is(err, pgx.ErrNoRows) {
		return history.Locks{}, nil
	}
	return nil, err
}

func (a *lockAgreement) lockNamed(ctx context.Context, name string) (*lock.State, error) {
	if state, isRead := a.locks[name]; isRead {
		return state, nil
	}
	state, err := controller.LoadLock(ctx, a.histories, lock.ParseName(name))
	if err != nil && !errors.Is(err, events.ErrNewerFormat) {
		return nil, err
	}
	a.locks[name] = nil
	if err == nil && state.Corrupt == "" {
		a.locks[name] = state
	}
	return a.locks[name], nil
}
