package service

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/adapters/postgres"
)

// retain purges the removed workflows that finished more than age ago, until ctx ends. With an age of 0 it purges none.
func retain(ctx context.Context, store *postgres.Store, age time.Duration, log zerolog.Logger) {
	for age > 0 {
		purged, err := store.PurgeOlder(ctx, age)
		if purged > 0 {
			log.Info().Int("workflows", purged).Stringer("retention", age).Msg("purged")
		}
		if err != nil && ctx.Err() == nil {
			log.Error().Err(err).Msg("purging failed, and is tried again")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(age/10, time.Second), 10*time.Minute)):
		}
	}
}
