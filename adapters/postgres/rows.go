package postgres

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// changeRow is a change, encoded by its own goroutine so that the committer has only to send it.
type changeRow struct {
	controller.Change
	uid pgtype.UUID
	// follows is the hash of the tip, which its owner may move once it has stopped waiting.
	follows []byte
	listing listingRow
	demands pgtype.Text
	events  []eventRow
	size    int
}

type listingRow struct {
	labels, status, manifest, checkpoint pgtype.Text
}

type eventRow struct {
	events.Record
	stream  pgtype.UUID
	encoded events.Encoded
	payload pgtype.Text
}

func encodeChange(change controller.Change) (changeRow, error) {
	uid, err := uuid.Parse(change.Stream.UID)
	if err != nil {
		return changeRow{}, err
	}
	row := changeRow{Change: change, uid: pgtype.UUID{Bytes: uid, Valid: true}, listing: encodeListing(change.Listing)}
	if change.Tip != nil {
		row.follows = []byte(change.Tip.Hash)
	}
	if len(change.Demands) > 0 {
		demands, err := json.Marshal(change.Demands)
		if err != nil {
			return changeRow{}, err
		}
		row.demands = toStored(demands)
	}
	for _, record := range change.Records {
		encoded, err := events.Encode(record.Event)
		if err != nil {
			return changeRow{}, err
		}
		encoded.Payload = events.JoinInput(encoded.Payload, record.Input)
		row.events = append(row.events, eventRow{record, row.uid, encoded, toStored(encoded.Payload)})
		row.size += len(encoded.Payload)
	}
	return row, nil
}

func encodeListing(listing projections.Listing) listingRow {
	labels, _ := json.Marshal(spec.Union(listing.Labels)) // Strings always encode.
	return listingRow{
		labels: toStored(labels), status: toStored(listing.Status),
		manifest: toStored(listing.Manifest), checkpoint: toStored(listing.Checkpoint),
	}
}

// among gives nil unless the change was accepted.
func (r changeRow) among(accepted []queries.AppendRow) *queries.AppendRow {
	at := slices.IndexFunc(accepted, func(row queries.AppendRow) bool { return row.UID == r.Stream.UID })
	if at < 0 {
		return nil
	}
	return &accepted[at]
}

// moveTip follows the change's commit.
func (r changeRow) moveTip(accepted []queries.AppendRow) {
	if r.Tip != nil && len(r.Records) > 0 {
		*r.Tip = events.Tip{Version: r.Expected + len(r.Records), Hash: events.Hash(r.among(accepted).Hash)}
	}
}

func (r changeRow) verdict(accepted []queries.AppendRow) error {
	switch {
	case r.among(accepted) != nil:
		return nil
	case r.Expected == 0:
		return controller.ErrExists
	}
	return controller.ErrConflict
}

// columnsOf gives the arguments of queries.Append. Unlike its generated parameters, they can be NULL and are not parsed again.
func columnsOf(changes []changeRow) []any {
	var appended []eventRow
	for _, change := range changes {
		appended = append(appended, change.events...)
	}
	return []any{
		column(changes, func(c *changeRow) pgtype.UUID { return c.uid }),
		column(changes, func(c *changeRow) string { return string(c.Stream.Kind) }),
		column(changes, func(c *changeRow) string { return c.Stream.Namespace }),
		column(changes, func(c *changeRow) string { return c.Stream.Name }),
		column(changes, func(c *changeRow) int { return c.Expected }),
		column(changes, func(c *changeRow) int { return c.Expected + len(c.Records) }),
		column(changes, func(c *changeRow) pgtype.Timestamptz { return nullIfZero(c.WakeAt) }),
		column(changes, func(c *changeRow) int { return c.Nudges }),
		column(changes, func(c *changeRow) bool { return c.Listing.Live }),
		column(changes, func(c *changeRow) pgtype.Text { return c.listing.labels }),
		column(changes, func(c *changeRow) string { return string(c.Listing.Phase) }),
		column(changes, func(c *changeRow) time.Time { return c.Listing.CreatedAt }),
		column(changes, func(c *changeRow) pgtype.Timestamptz { return nullIfZero(c.Listing.FinishedAt) }),
		column(changes, func(c *changeRow) pgtype.Text { return c.listing.status }),
		column(changes, func(c *changeRow) pgtype.Text { return c.listing.manifest }),
		column(changes, func(c *changeRow) pgtype.Text { return c.listing.checkpoint }),

		column(appended, func(e *eventRow) pgtype.UUID { return e.stream }),
		column(appended, func(e *eventRow) int { return e.Version }),
		column(appended, func(e *eventRow) time.Time { return e.Time }),
		column(appended, func(e *eventRow) int { return e.encoded.Schema }),
		column(appended, func(e *eventRow) string { return e.encoded.Type }),
		column(appended, func(e *eventRow) string { return e.Actor }),
		column(appended, func(e *eventRow) pgtype.Text { return e.payload }),

		column(changes, func(c *changeRow) bool { return c.Attended }),
		column(changes, func(c *changeRow) []byte { return c.follows }),
		column(changes, func(c *changeRow) pgtype.Text { return c.demands }),
	}
}

func column[Row, Value any](rows []Row, of func(*Row) Value) pgtype.FlatArray[Value] {
	values := make([]Value, len(rows))
	for i := range rows {
		values[i] = of(&rows[i])
	}
	return values
}

func nullIfZero(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()}
}

func timestamp(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: true} }

func zeroIfNull(t pgtype.Timestamptz) time.Time {
	if !t.Valid {
		return time.Time{}
	}
	return t.Time.UTC()
}
