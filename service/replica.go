package service

import (
	"context"
	"sync"
	"time"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/controller"
)

const resignTimeout = 2 * time.Second

// peersOf gives nil for a process that runs alone.
func peersOf(store *postgres.Store, replica string) controller.Peers {
	if replica == "" {
		return nil
	}
	return store.Peers()
}

// work moves this replica's streams until ctx ends, and then hands them to the others.
func work(ctx context.Context, engine *controller.Controller, workers *controller.Workers, changes *app.Changes) {
	var parts sync.WaitGroup
	parts.Go(func() { workers.Run(ctx) })
	parts.Go(func() { engine.Run(ctx) })
	if peers, hasPeers := engine.Lease.Peers().(*postgres.Peers); hasPeers {
		parts.Go(func() {
			peers.Run(ctx, func(news controller.News) {
				engine.Hear(news)
				for _, stream := range news.Changed {
					changes.Publish(stream)
				}
			})
		})
	}
	parts.Wait()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignTimeout)
	defer cancel()
	if err := engine.Lease.Resign(patience); err != nil {
		engine.Log.Warn().Err(err).Msg("cannot resign; the others take over when the lease ends")
	}
}
