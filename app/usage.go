package app

import (
	"context"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// reportsAtOnce leaves the store's other connections to the workflows, since a report of a long period takes seconds.
const reportsAtOnce = 3

type usageStore interface {
	SumUsage(ctx context.Context, query projections.UsageQuery) (projections.UsageSums, error)
}

// Usage says what workflows have requested of the cluster, and what that has cost.
type Usage struct {
	guard  guard
	store  Store
	prices *projections.Prices
	turns  chan struct{}
}

func newUsage(guard guard, c Config) *Usage {
	return &Usage{guard: guard, store: c.Store, prices: c.Prices, turns: make(chan struct{}, reportsAtOnce)}
}

// Report is for whoever may list the workflows that it is of.
func (u *Usage) Report(ctx context.Context, caller *Caller, query projections.UsageQuery) (none projections.UsageReport, _ error) {
	within := Ref{Namespace: query.Namespace}
	if err := u.guard.requireAmong(ctx, caller, May("list", events.KindWorkflow), within, query.Among); err != nil {
		return none, err
	}
	query, err := query.Completed(u.store.Now())
	if err != nil {
		return none, Invalid("%v", err)
	}
	select {
	case u.turns <- struct{}{}:
		defer func() { <-u.turns }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	found, err := u.store.SumUsage(ctx, query)
	if err != nil {
		return none, err
	}
	if len(found.Sums) > projections.MostUsageSums {
		return none, Invalid("by: gives over %d groups and fates; ask for a shorter period, or fewer groupings", projections.MostUsageSums)
	}
	return projections.UsageReportOf(query, found, u.prices), nil
}
