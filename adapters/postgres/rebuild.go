package postgres

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var relistQuery = query("relist")

// Rebuild makes every listing again from its stream's events, and says how many. It is safe beside a
// running service.
func (s *Store) Rebuild(ctx context.Context) (rebuilt int, err error) {
	const page = 500
	for after := uuid.Nil.String(); ; {
		heads, err := s.heads(ctx, "WHERE streams.uid > $1 ORDER BY streams.uid LIMIT $2", after, page)
		if err != nil || len(heads) == 0 {
			return rebuilt, err
		}
		for _, head := range heads {
			if err := s.relist(ctx, head.Stream); err != nil {
				return rebuilt, fmt.Errorf("rebuild %s %s/%s: %w", head.Stream.Kind, head.Stream.Namespace, head.Stream.Name, err)
			}
			rebuilt, after = rebuilt+1, head.Stream.UID
		}
	}
}

// relist reads on until it has caught up with whoever is appending.
func (s *Store) relist(ctx context.Context, stream events.Stream) error {
	var history []events.Record
	for {
		later, err := s.Events(ctx, stream.UID, len(history), 0)
		if err != nil {
			return err
		}
		if len(later) == 0 || later[len(later)-1].Version != len(history)+len(later) {
			return fmt.Errorf("events are missing after version %d", len(history))
		}
		history = append(history, later...)
		l := projections.Rebuild(stream, history)
		row := encodeListing(l)
		result, err := s.pool.Exec(ctx, relistQuery, stream.UID, l.Version, l.Live, row.labels, l.Phase,
			l.CreatedAt, nullIfZero(l.FinishedAt), row.status, row.manifest, row.checkpoint)
		if err != nil || result.RowsAffected() == 1 {
			return err
		}
	}
}
