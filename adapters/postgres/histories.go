package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// Histories reads streams: their events, and where they stand.
type Histories struct {
	// polls have connections that no other read can take.
	queries, polls *queries.Queries
	clock          *Clock
	format         events.Format
}

// Events gives a stream's records after a version.
func (h *Histories) Events(ctx context.Context, uid string, after, limit int) ([]events.Record, error) {
	page, err := h.read(ctx, queries.EventsParams{UID: uid, After: after, AtMost: limit}, math.MaxInt)
	return page.Records, err
}

// Page is Events, up to controller.PageBytes.
func (h *Histories) Page(ctx context.Context, uid string, after, limit int) (controller.Page, error) {
	return h.read(ctx, queries.EventsParams{UID: uid, After: after, AtMost: limit}, controller.PageBytes)
}

func (h *Histories) read(ctx context.Context, asked queries.EventsParams, mostBytes int) (page controller.Page, _ error) {
	err := h.queries.EachEvent(ctx, asked, func(row *queries.EventsRow) bool {
		page.Records, page.Bytes = append(page.Records, h.recordOf(row)), page.Bytes+len(row.Payload)
		return page.Bytes < mostBytes
	})
	if err != nil {
		return controller.Page{}, err
	}
	if err := events.CheckKnown(page.Records); err != nil {
		return controller.Page{}, err
	}
	page.More = len(page.Records) == asked.AtMost || page.Bytes >= mostBytes
	return h.withCheckpoint(ctx, asked, page)
}

func (h *Histories) recordOf(row *queries.EventsRow) events.Record {
	payload, input := events.SplitInput(fromStored(row.Payload))
	event := h.format.Decode(events.Encoded{Type: row.Type, Schema: row.PayloadSchema, Payload: payload})
	return events.Record{
		Version: row.Version, Time: zeroIfNull(row.Time), Actor: row.Actor, Event: event, Input: input,
		Hash: events.Hash(row.Hash),
	}
}

// Heads gives the streams that exist. A UID may come from a pod's label, and be anything.
func (h *Histories) Heads(ctx context.Context, uids ...string) ([]controller.Head, error) {
	uids = slices.DeleteFunc(slices.Clone(uids), func(uid string) bool { return !isUID(uid) })
	if len(uids) == 0 {
		return nil, nil
	}
	rows, err := h.queries.Heads(ctx, uids)
	return column(rows, headOf), err
}

// Due gives the streams of some shards whose wake time is within that long from now.
func (h *Histories) Due(
	ctx context.Context, shards events.Shards, within time.Duration, limit int,
) ([]controller.Head, error) {
	if err := h.clock.synchronise(ctx); err != nil {
		return nil, err
	}
	now := h.clock.Now()
	rows, err := h.polls.Due(ctx, queries.DueParams{
		Now: timestamp(now), DueBy: timestamp(now.Add(within)), Shards: int64(shards), ShardCount: events.ShardCount, AtMost: limit,
	})
	return column(rows, func(row *queries.DueRow) controller.Head { return headOf((*queries.HeadsRow)(row)) }), err
}

// Attended gives the streams of some shards whose last change said so.
func (h *Histories) Attended(ctx context.Context, shards events.Shards) ([]events.Stream, error) {
	rows, err := h.polls.Attended(ctx, queries.AttendedParams{Shards: int64(shards), ShardCount: events.ShardCount})
	return column(rows, func(row *queries.AttendedRow) events.Stream {
		return streamOf(row.UID, row.Kind, row.Namespace, row.Name)
	}), err
}

// Demands gives those of every stream whose last change had any.
func (h *Histories) Demands(ctx context.Context) ([]controller.Demands, error) {
	rows, err := h.polls.Demands(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]controller.Demands, len(rows))
	for i, row := range rows {
		all[i].Stream = streamOf(row.UID, row.Kind, row.Namespace, row.Name)
		if err := json.Unmarshal(fromStored(row.Demands), &all[i].Demands); err != nil {
			return nil, fmt.Errorf("the demands of %s: %w", row.Name, err)
		}
	}
	return all, nil
}

// Checkpoint gives the last one that a listing of the stream carried, or nil.
func (h *Histories) Checkpoint(ctx context.Context, uid string) (json.RawMessage, error) {
	checkpoint, err := h.queries.Checkpoint(ctx, uid)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return fromStored(checkpoint), err
}

func headOf(row *queries.HeadsRow) controller.Head {
	if len(row.NudgedBy) == 0 {
		row.NudgedBy = nil
	}
	return controller.Head{
		Stream:  streamOf(row.UID, row.Kind, row.Namespace, row.Name),
		Version: row.Version, Live: row.Live, WakeAt: zeroIfNull(row.WakeAt), Nudges: row.Nudges, NudgedBy: row.NudgedBy,
		Phase: events.Phase(row.Phase), FinishedAt: zeroIfNull(row.FinishedAt),
	}
}

func streamOf(uid, kind, namespace, name string) events.Stream {
	return events.Stream{UID: uid, Kind: events.Kind(kind), Namespace: namespace, Name: name}
}

func isUID(text string) bool {
	parsed, err := uuid.Parse(text)
	return err == nil && parsed.String() == text
}
