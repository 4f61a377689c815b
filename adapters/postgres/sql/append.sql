-- Appends to many streams at once, and gives the UIDs of those that took their change. A stream that is
-- not at the expected version, or whose UID or name is taken, is left out and fails no other.
WITH change AS (
    SELECT *
    FROM unnest(
        $1::uuid[], $2::text[], $3::text[], $4::text[], $5::integer[], $6::integer[],
        $7::timestamptz[], $8::integer[], $9::boolean[], $10::text[], $11::text[],
        $12::timestamptz[], $13::timestamptz[], $14::text[], $15::text[], $16::text[]
    ) AS change (
        uid, kind, namespace, name, expected, version,
        wake_at, nudges, live, labels, phase,
        created_at, finished_at, status, manifest, checkpoint
    )
), opened AS (
    INSERT INTO streams (uid, kind, namespace, name, version, live, wake_at)
    SELECT uid, kind, namespace, name, version, live, wake_at
    FROM change
    WHERE expected = 0
    ORDER BY kind, namespace, name
    ON CONFLICT DO NOTHING
    RETURNING uid, kind, namespace, name
), moved AS (
    UPDATE streams
    SET version = change.version,
        live = CASE WHEN change.version > change.expected THEN change.live ELSE streams.live END,
        -- A nudge that the writer has not heard of stands.
        wake_at = CASE WHEN streams.nudges = change.nudges THEN change.wake_at ELSE least(streams.wake_at, change.wake_at) END
    FROM change
    WHERE streams.uid = ANY ($1::uuid[]) AND streams.uid = change.uid AND streams.version = change.expected
    RETURNING streams.uid, streams.kind, streams.namespace, change.expected
), accepted AS (
    SELECT uid, kind, namespace, stream_seed(uid, kind, namespace, name) AS last_hash FROM opened
    UNION ALL
    -- A chain whose last event has been removed goes on from nothing, and `wakeline verify` says so.
    SELECT uid, kind, namespace, coalesce((SELECT hash FROM events WHERE stream = uid AND version = expected), '') FROM moved
), appended AS (
    INSERT INTO events (stream, version, time, payload_schema, type, actor, payload, kind, namespace, position, hash)
    SELECT stream, version, time, payload_schema, type, actor, payload::json, kind, namespace,
        (SELECT pg_current_xact_id()::text::bigint + shift FROM feed),
        chain(last_hash, event_content(version, time, payload_schema, type, actor, payload))
            OVER (PARTITION BY stream ORDER BY version ROWS UNBOUNDED PRECEDING)
    FROM unnest(
        $17::uuid[], $18::integer[], $19::timestamptz[], $20::smallint[],
        $21::text[], $22::text[], $23::text[]
    ) AS event (stream, version, time, payload_schema, type, actor, payload)
    JOIN accepted ON uid = stream
), listed AS (
    INSERT INTO listings
    SELECT uid, kind, namespace, name, version, live, labels::jsonb, phase, created_at, finished_at,
        status::json, manifest::json, checkpoint::json
    FROM change
    WHERE version > expected AND kind <> 'Purge' AND uid IN (SELECT uid FROM accepted)
    ON CONFLICT (stream) DO UPDATE
    SET version = excluded.version, live = excluded.live, labels = excluded.labels, phase = excluded.phase,
        finished_at = excluded.finished_at, status = excluded.status,
        manifest = coalesce(excluded.manifest, listings.manifest),
        checkpoint = coalesce(excluded.checkpoint, listings.checkpoint)
)
SELECT uid FROM accepted
