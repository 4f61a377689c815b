package postgres

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Outbox has what notifiers are yet to send.
type Outbox struct {
	queries  *queries.Queries
	pool     batchSender
	clock    *Clock
	levels   *controller.Levels
	listings *Listings
}

// queueOutbox adds the changes' part of the outbox to the batch of their append. Most have none, and cost nothing.
func queueOutbox(batch *pgx.Batch, rows []changeRow) {
	var added struct {
		streams, ids     []string
		versions, shards []int
		dueAts           []pgtype.Timestamptz
		bodies           []pgtype.Text
	}
	var settled struct {
		streams, ids []string
		versions     []int
	}
	for _, row := range rows {
		for _, occurrence := range row.Occurrences {
			added.streams, added.versions = append(added.streams, row.Stream.UID), append(added.versions, row.Expected+1)
			added.ids, added.shards = append(added.ids, occurrence.ID), append(added.shards, notifier.Shard(row.Stream.Namespace))
			added.dueAts, added.bodies = append(added.dueAts, nullIfZero(occurrence.DueAt)), append(added.bodies, storedJSON(occurrence))
		}
		for _, id := range row.Settled {
			settled.streams, settled.versions = append(settled.streams, row.Stream.UID), append(settled.versions, row.Expected+1)
			settled.ids = append(settled.ids, id)
		}
	}
	if len(added.ids) > 0 {
		batch.Queue(queries.AddOccurrences, added.streams, added.versions, added.ids, added.shards, added.dueAts, added.bodies)
	}
	if len(settled.ids) > 0 {
		batch.Queue(queries.SettleDeliveries, settled.streams, settled.versions, settled.ids)
	}
}

// storedJSON is for types of texts and times, which always encode.
func storedJSON(value any) pgtype.Text {
	encoded, _ := json.Marshal(value)
	return toStored(encoded)
}

// Unrouted gives the namespaces of some shards that have an occurrence which is due.
func (o *Outbox) Unrouted(ctx context.Context, shards events.Shards) ([]string, error) {
	return o.queries.Unrouted(ctx, queries.UnroutedParams{Now: timestamp(o.clock.Now()), Shards: int64(shards)})
}

// Occurrences gives the first of a namespace's that are due, in the order of their commits.
func (o *Outbox) Occurrences(ctx context.Context, namespace string, limit int) ([]notifier.Occurrence, error) {
	rows, err := o.queries.Occurrences(ctx, queries.OccurrencesParams{Namespace: namespace, Now: timestamp(o.clock.Now()), AtMost: limit})
	if err != nil {
		return nil, err
	}
	var due []notifier.Occurrence
	for _, row := range rows {
		occurrence := notifier.Occurrence{Position: row.Position}
		if err := json.Unmarshal(fromStored(row.Body), &occurrence); err != nil {
			return nil, fmt.Errorf("read occurrence %d: %w", row.Position, err)
		}
		due = append(due, occurrence)
	}
	return due, nil
}

// NotifiersOf gives the live ones of a namespace, and those that are for all, with their manifests.
func (o *Outbox) NotifiersOf(ctx context.Context, namespace string) ([]projections.Listing, error) {
	rows, err := o.queries.NotifiersOf(ctx, namespace)
	return column(rows, func(row *queries.NotifiersOfRow) projections.Listing { return listingOf(queries.GetListingRow(*row)) }), err
}

// Incidents gives those of some series in a namespace.
func (o *Outbox) Incidents(ctx context.Context, namespace string, series []string) ([]notifier.Incident, error) {
	rows, err := o.queries.Incidents(ctx, queries.IncidentsParams{Namespace: namespace, Series: series})
	return column(rows, func(row *queries.IncidentsRow) notifier.Incident {
		return notifier.Incident{Name: row.Name, Series: row.Series, Occasion: notification.Occasion(row.Occasion), Resolved: row.Resolved}
	}), err
}

// Route is one round trip. It locks the notifiers last, since a shared commit may be waiting for one.
func (o *Outbox) Route(ctx context.Context, namespace string, taken []notifier.Occurrence, routing notifier.Routing) error {
	var places []int
	var addressees []string
	for i, parcel := range routing.Parcels {
		for _, uid := range parcel.Notifiers {
			places, addressees = append(places, i+1), append(addressees, uid)
		}
	}
	now, batch, isWhole := o.clock.Now(), &pgx.Batch{}, false
	batch.Queue(queries.BeginAppend, sharedLockWait.String(), o.levels.Format.Level)
	batch.Queue(queries.RouteOccurrences, namespace,
		column(taken, func(t *notifier.Occurrence) int64 { return t.Position }),
		column(taken, func(t *notifier.Occurrence) string { return t.ID }), now,
		column(routing.Parcels, func(p *notifier.Parcel) string { return p.ID }),
		column(routing.Parcels, func(p *notifier.Parcel) pgtype.Text { return storedJSON(p.Message) }), places, addressees,
		column(routing.Incidents, func(i *notifier.Incident) string { return i.Series }),
		column(routing.Incidents, func(i *notifier.Incident) string { return i.Name }),
		column(routing.Incidents, func(i *notifier.Incident) string { return string(i.Occasion) }),
		column(routing.Incidents, func(i *notifier.Incident) bool { return i.Resolved }),
	).QueryRow(func(row pgx.Row) error { return row.Scan(&isWhole) })
	if len(routing.Incidents) > 0 {
		batch.Queue(queries.ForgetIncidents, namespace, now.Add(-notifier.IncidentsKept))
	}
	if nudged := routing.Notifiers(); len(nudged) > 0 {
		batch.Queue(queries.LockStreams, nudged)
		batch.Queue(queries.Nudge, now, nudged, nudged)
	}
	if err := o.pool.SendBatch(ctx, batch).Close(); err != nil {
		return withFault(asOutdated(inQuery(queries.RouteOccurrences, err)))
	}
	if !isWhole {
		return controller.ErrConflict
	}
	return nil
}

// Deliveries gives the first that wait for a notifier, in order.
func (o *Outbox) Deliveries(ctx context.Context, notifierUID string, limit int) ([]notifier.Delivery, error) {
	rows, err := o.queries.Deliveries(ctx, queries.DeliveriesParams{Notifier: notifierUID, AtMost: limit})
	if err != nil {
		return nil, err
	}
	var waiting []notifier.Delivery
	for _, row := range rows {
		delivery := notifier.Delivery{QueuedAt: zeroIfNull(row.QueuedAt)}
		if err := json.Unmarshal(fromStored(row.Body), &delivery.Message); err != nil {
			return nil, fmt.Errorf("read a delivery: %w", err)
		}
		waiting = append(waiting, delivery)
	}
	return waiting, nil
}

// ListingOf gives that of a stream of any kind, live or not.
func (o *Outbox) ListingOf(ctx context.Context, uid string, withManifest bool) (projections.Listing, error) {
	return o.listings.Get(ctx, uid, withManifest)
}
