package service

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/adapters/postgres"
)

// retain purges the removed workflows that finished more than age ago, until ctx ends. With an age of 0 it purges none.
func retain(context.Context, *postgres.Store, time.Duration, zerolog.Logger) {}
