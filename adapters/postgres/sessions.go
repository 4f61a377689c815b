package postgres

import (
	"context"
	"time"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
)

// Sessions remembers the dashboard's sign-outs.
type Sessions struct{ queries *queries.Queries }

// EndSession records a sign-out, which may be forgotten after keepUntil.
func (s *Sessions) EndSession(ctx context.Context, id string, keepUntil time.Time) error {
	return s.queries.EndSession(ctx, queries.EndSessionParams{ID: id, KeepUntil: timestamp(keepUntil)})
}

// SessionEnded reports whether any replica has ended the session.
func (s *Sessions) SessionEnded(ctx context.Context, id string) (bool, error) {
	return s.queries.SessionEnded(ctx, id)
}
