package app

import (
	"context"
	"errors"
	"slices"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// A grid has the last RunsOfGrid runs. It folds none of over MostEventsInGrid events.
const (
	RunsOfGrid       = 20
	MostEventsInGrid = 10_000
)

// GridRequest names a cron or a stored template, and the namespace of its runs.
type GridRequest struct {
	Kind events.Kind
	Ref
	RunsIn string
}

// Grid gives the steps of the last runs, from the earliest on.
func (o *Overviews) Grid(ctx context.Context, caller *Caller, request GridRequest) (projections.Listing, *projections.Grid, error) {
	listing, err := o.find(ctx, caller, request.Kind, request.Ref, false)
	if err != nil {
		return listing, nil, err
	}
	for _, verb := range []string{"list", "get"} {
		if err := o.guard.require(ctx, caller, May(verb, events.KindWorkflow), Ref{Namespace: request.RunsIn}); err != nil {
			return listing, nil, err
		}
	}
	runs, err := o.runsOf(ctx, caller, listing, request.RunsIn, RunsOfGrid)
	if err != nil {
		return listing, nil, err
	}
	slices.Reverse(runs.Listings)
	grid := projections.NewGrid(runs.Listings)
	// The latest come first, so that the rows are in the order of today's steps.
	for column, run := range slices.Backward(runs.Listings) {
		if run.Version > MostEventsInGrid {
			continue
		}
		err := o.folds.lend(ctx, run.Stream, freshness{version: run.Version}, func(f *folded, _ share) error {
			grid.Fill(column, f.run.Workflow)
			return nil
		})
		if err != nil && !errors.Is(err, ErrNotFound) && !isTooLarge(err) {
			return listing, nil, err
		}
	}
	return listing, grid, nil
}
