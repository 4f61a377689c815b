package service

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const keepInterval, keepPage = 5 * time.Second, 500

// Keep is how many finished workflows of each phase stay live, over all namespaces. The older ones are deleted, which
// keeps their histories. A phase that it lacks has no limit.
type Keep map[events.Phase]int

// run deletes until ctx ends.
func (k Keep) run(ctx context.Context, store *postgres.Store, engine *controller.Controller, log zerolog.Logger) {
	for len(k) > 0 {
		for phase, most := range k {
			if err := deleteSurplus(ctx, store, engine, phase, most); err != nil && ctx.Err() == nil {
				log.Error().Err(err).Msg("cannot delete the workflows beyond --keep-workflows, which is tried again")
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(keepInterval):
		}
	}
}

// deleteSurplus leaves other replicas' workflows to them.
func deleteSurplus(ctx context.Context, store *postgres.Store, engine *controller.Controller, phase events.Phase, most int) error {
	query := projections.Query{Kind: events.KindWorkflow, Phases: []events.Phase{phase}, Limit: keepPage}
	count, err := store.Count(ctx, query, most+1)
	if err != nil || count <= most {
		return err
	}
	own, _ := engine.Lease.Shards()
	for seen := 0; ; {
		page, err := store.List(ctx, query)
		if err != nil {
			return err
		}
		for _, listing := range page {
			seen++
			query.After = projections.Cursor{CreatedAt: listing.CreatedAt, UID: listing.Stream.UID}
			if seen <= most || !own.Has(listing.Stream.UID) {
				continue
			}
			deletion := workflow.Delete{Actor: events.ActorRetention, OnlyFinished: true}
			_, failure := engine.Workflows.Command(ctx, listing.Stream, deletion)
			if failure != nil && ctx.Err() == nil {
				// The others need not wait for it.
				engine.Log.Warn().Err(failure).Str("uid", listing.Stream.UID).Msg("cannot delete a workflow beyond --keep-workflows")
			}
		}
		if len(page) < keepPage {
			return nil
		}
	}
}
