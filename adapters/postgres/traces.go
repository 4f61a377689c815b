package postgres

import (
	"context"
	"time"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/projections"
)

// Traces is a controller.TraceStore on the store's database.
type Traces struct {
	*Clock
	*Histories
	*AuditFeed
	queries *queries.Queries
}

// Traces shares the store's connections.
func (s *Store) Traces() *Traces {
	return &Traces{s.Clock, s.Histories, s.AuditFeed, on(s.pools.shared)}
}

// TraceCursor is empty before the first export.
func (t *Traces) TraceCursor(ctx context.Context) (projections.AuditCursor, error) {
	place, err := t.queries.TraceCursor(ctx)
	return projections.AuditCursor(place), err
}

// HoldTraceCursor takes or extends a hold.
func (t *Traces) HoldTraceCursor(ctx context.Context, at projections.AuditCursor, holder string, length time.Duration) (bool, error) {
	held, err := t.queries.HoldTraceCursor(ctx, queries.HoldTraceCursorParams{Place: string(at), Holder: holder, Seconds: length.Seconds()})
	return held > 0, err
}

// MoveTraceCursor also ends the hold.
func (t *Traces) MoveTraceCursor(ctx context.Context, from, to projections.AuditCursor) error {
	return t.queries.MoveTraceCursor(ctx, queries.MoveTraceCursorParams{FromPlace: string(from), ToPlace: string(to)})
}
