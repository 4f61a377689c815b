package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

var eventsQuery, headsQuery = query("events"), query("heads")

// Events gives a stream's records after a version.
func (s *Store) Events(ctx context.Context, uid string, after, limit int) ([]events.Record, error) {
	rows, _ := s.pool.Query(ctx, eventsQuery, uid, after, limit)
	records, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (record events.Record, err error) {
		var stored events.Encoded
		var payload pgtype.Text
		err = row.Scan(&record.Version, &record.Time, &record.Actor, &stored.Type, &stored.Schema, &payload)
		stored.Payload, record.Input = events.SplitInput(fromStored(payload))
		record.Time, record.Event = record.Time.UTC(), s.levels.Format.Decode(stored)
		return record, err
	})
	if err != nil {
		return nil, err
	}
	if err := events.CheckKnown(records); err != nil {
		return nil, err
	}
	return records, nil
}

// Heads gives the streams that exist. A UID may come from a pod's label, and be anything.
func (s *Store) Heads(ctx context.Context, uids ...string) ([]controller.Head, error) {
	uids = slices.DeleteFunc(slices.Clone(uids), func(uid string) bool { return !isUID(uid) })
	if len(uids) == 0 {
		return nil, nil
	}
	return s.heads(ctx, "WHERE streams.uid = ANY ($1::uuid[])", uids)
}

func isUID(text string) bool {
	parsed, err := uuid.Parse(text)
	return err == nil && parsed.String() == text
}

// Due gives the streams of some shards whose wake time is within that long from now.
func (s *Store) Due(ctx context.Context, shards events.Shards, within time.Duration, limit int) ([]controller.Head, error) {
	if err := s.clock.synchronise(ctx, s.pool); err != nil {
		return nil, err
	}
	const which = `WHERE wake_at <= $1 AND ($2::bigint >> (get_byte(uuid_send(uid), 15) % $3)) & 1 = 1
		ORDER BY wake_at LIMIT nullif($4::integer, 0)`
	return s.heads(ctx, which, s.Now().Add(within), int64(shards), events.ShardCount, limit)
}

func (s *Store) heads(ctx context.Context, which string, arguments ...any) ([]controller.Head, error) {
	rows, _ := s.pool.Query(ctx, headsQuery+which, arguments...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (head controller.Head, err error) {
		var wakeAt, finishedAt pgtype.Timestamptz
		stream := &head.Stream
		err = row.Scan(&stream.UID, &stream.Kind, &stream.Namespace, &stream.Name, &head.Version, &head.Live, &wakeAt, &head.Nudges, &head.Phase, &finishedAt)
		head.WakeAt, head.FinishedAt = zeroIfNull(wakeAt), zeroIfNull(finishedAt)
		return head, err
	})
}

// Checkpoint gives the last one that a listing of the stream carried, or nil.
func (s *Store) Checkpoint(ctx context.Context, uid string) (json.RawMessage, error) {
	var checkpoint pgtype.Text
	err := s.pool.QueryRow(ctx, "SELECT checkpoint::text FROM listings WHERE stream = $1", uid).Scan(&checkpoint)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return fromStored(checkpoint), err
}
