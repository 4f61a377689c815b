package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/projections"
)

// Notices gives the oldest of those that a follower has not heard.
func (h *Histories) Notices(ctx context.Context, follower string, limit int) ([]controller.Notice, error) {
	rows, err := h.queries.Notices(ctx, queries.NoticesParams{Follower: follower, AtMost: limit})
	return column(rows, func(row *queries.NoticesRow) controller.Notice {
		return controller.Notice{UID: row.Source, Name: row.Name, Version: row.Version, Time: zeroIfNull(row.Time)}
	}), err
}

// Followers gives the live streams that follow a topic in a namespace, by name and without their manifests.
func (l *Listings) Followers(ctx context.Context, namespace, topic string, limit int) ([]projections.Listing, error) {
	rows, err := l.queries.Followers(ctx, queries.FollowersParams{Namespace: namespace, Topic: topic, AtMost: limit})
	return column(rows, func(row *queries.FollowersRow) projections.Listing {
		return listingOf(queries.GetListingRow(*row))
	}), err
}

// removeHeard gives controller.ErrConflict if another writer has heard any of a change's notices first.
func removeHeard(ctx context.Context, tx pgx.Tx, change controller.Change) error {
	if len(change.Heard) == 0 {
		return nil
	}
	removed, err := on(tx).HearNotices(ctx, queries.HearNoticesParams{
		Follower: change.Stream.UID,
		Times:    column(change.Heard, func(n *controller.Notice) pgtype.Timestamptz { return timestamp(n.Time) }),
		Sources:  column(change.Heard, func(n *controller.Notice) string { return n.UID }),
		Versions: column(change.Heard, func(n *controller.Notice) int { return n.Version }),
	})
	if err == nil && int(removed) < len(change.Heard) {
		return controller.ErrConflict
	}
	return err
}
