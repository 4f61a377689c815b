package postgres

import (
	"context"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// Timeline notices when the database is no longer the one that this process has been using.
type Timeline struct {
	queries *queries.Queries
	clock   *Clock
	witness *controller.Witness
}

// Continuity says what has become of the database since the last call, or since it was opened.
func (t *Timeline) Continuity(ctx context.Context) (controller.Continuity, error) {
	return t.witness.Check(func() (controller.Extent, error) {
		row, err := t.queries.Extent(ctx)
		return controller.Extent{
			Latest:    controller.Mark{Life: row.Life.Time.UnixMicro(), Position: row.Latest},
			Inherited: row.Inherited, LatestAt: zeroIfNull(row.LatestAt), InheritedAt: zeroIfNull(row.InheritedAt),
		}, err
	})
}

// Stranded gives the streams of some shards whose wake time was set by a clock that was ahead.
func (t *Timeline) Stranded(ctx context.Context, shards events.Shards) ([]events.Stream, error) {
	rows, err := t.queries.Stranded(ctx, queries.StrandedParams{
		LaterThan: timestamp(t.clock.Now().Add(controller.ClockSlack)), Shards: int64(shards), ShardCount: events.ShardCount,
	})
	return column(rows, func(row *queries.StrandedRow) events.Stream {
		return streamOf(row.UID, row.Kind, row.Namespace, row.Name)
	}), err
}

// Rewinds counts the times that this process has found commits missing.
func (t *Timeline) Rewinds() int { return t.witness.Rewinds() }
