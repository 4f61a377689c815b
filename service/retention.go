package service

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/domain/retention"
)

// Retention says when histories are removed. By default none is.
type Retention struct {
	// Purge is for removed workflows, and Trim for the old events of crons, locks and caches.
	Purge, Trim retention.Ages
}

// purge runs until ctx ends.
func (r Retention) purge(ctx context.Context, store *postgres.Store, log zerolog.Logger) {
	repeatFor(ctx, r.Purge, 10*time.Minute, func() {
		purged, err := store.PurgeOlder(ctx, r.Purge)
		if purged > 0 {
			log.Info().Int("workflows", purged).Msg("purged")
		}
		if err != nil && ctx.Err() == nil {
			log.Error().Err(err).Msg("purging failed, and is tried again")
		}
	})
}

// trim runs until ctx ends.
func (r Retention) trim(ctx context.Context, store *postgres.Store, log zerolog.Logger) {
	repeatFor(ctx, r.Trim, time.Hour, func() {
		removed, err := store.TrimOlder(ctx, r.Trim)
		if removed > 0 {
			log.Info().Int("events", removed).Msg("trimmed")
		}
		if err != nil && ctx.Err() == nil {
			log.Error().Err(err).Msg("trimming failed, and is tried again")
		}
	})
}

// repeatFor makes a pass ten times within the shortest of the ages, and never if they keep everything.
func repeatFor(ctx context.Context, ages retention.Ages, longestPause time.Duration, pass func()) {
	for ages.Shortest() > 0 {
		pass()
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(ages.Shortest()/10, time.Second), longestPause)):
		}
	}
}
