-- name: BeginAppend :exec
-- Starts every transaction that appends, and holds for it alone. Planning append.sql costs more than running it, and
-- every row is reached by its key, so one plan serves for good, provided that it was not made for tables that were
-- still small. The feed's one row is scanned all the same, at a price that would otherwise set the compiler off.
-- A replica that freezes before its COMMIT must not keep the rows from the one that takes over.
-- The arguments are the highest format level that the replica reads, and how long to wait for a locked row.
SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true),
    set_config('jit', 'off', true), set_config('idle_in_transaction_session_timeout', '3s', true),
    set_config('lock_timeout', @lock_wait::text, true), begin_append(@reads::smallint);

-- name: LockStreams :exec
-- Takes rows in key order, so that two commits cannot deadlock.
SELECT FROM streams WHERE uid = ANY (@uids::uuid[]) ORDER BY uid FOR NO KEY UPDATE;

-- name: Append :many
-- Appends to many streams at once, and gives those that took their change, each with the hash and the position of the
-- last event that it added. A stream that is not at the expected version and hash, or whose UID or name is taken, is left
-- out and fails no other.
WITH change AS (
    -- A chain whose last event has been removed goes on from nothing, and `wakeline verify` says so.
    SELECT *, coalesce((SELECT hash FROM events WHERE stream = uid AND events.version = expected), '') AS last_hash
    FROM ROWS FROM (
        unnest($1::uuid[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::integer[]),
        unnest($6::integer[]),
        unnest($7::timestamptz[]), unnest($8::integer[]), unnest($9::boolean[]), unnest($10::text[]),
        unnest($11::text[]),
        unnest($12::timestamptz[]), unnest($13::timestamptz[]), unnest($14::text[]), unnest($15::text[]),
        unnest($16::text[]), unnest($24::boolean[]), unnest($25::bytea[]), unnest($26::text[])
    ) AS change (
        uid, kind, namespace, name, expected, version,
        wake_at, nudges, live, labels, phase,
        created_at, finished_at, status, manifest, checkpoint, attended, follows, demands
    )
), opened AS (
    INSERT INTO streams (uid, kind, namespace, name, version, live, wake_at, attended, demands, wake_set_at)
    SELECT uid, kind, namespace, name, version, live, wake_at, attended, demands::json, $27::timestamptz
    FROM change
    WHERE expected = 0
    ORDER BY kind, namespace, name
    ON CONFLICT DO NOTHING
    RETURNING uid, kind, namespace, name
), moved AS (
    UPDATE streams
    SET version = change.version,
        live = CASE WHEN change.version > change.expected THEN change.live ELSE streams.live END,
        attended = change.attended, demands = change.demands::json, wake_set_at = $27::timestamptz,
        -- A nudge that no writer has heard of stands.
        wake_at = CASE WHEN streams.nudges = change.nudges OR streams.nudged_by = '{}' THEN change.wake_at
            ELSE least(streams.wake_at, change.wake_at) END,
        nudged_by = CASE WHEN change.nudges > streams.nudges THEN streams.nudged_by
            ELSE streams.nudged_by[cardinality(streams.nudged_by) - (streams.nudges - change.nudges) + 1:] END
    FROM change
    WHERE streams.uid = ANY ($1::uuid[]) AND streams.uid = change.uid AND streams.version = change.expected
        AND coalesce(change.follows, '') IN ('', change.last_hash)
    RETURNING streams.uid, streams.kind, streams.namespace, change.last_hash
), accepted AS (
    SELECT uid, kind, namespace, stream_seed(uid, kind, namespace, name) AS last_hash FROM opened
    UNION ALL
    SELECT uid, kind, namespace, last_hash FROM moved
), appended AS (
    INSERT INTO events (stream, version, time, payload_schema, type, actor, payload, kind, namespace, position, hash)
    SELECT stream, version, time, payload_schema, type, actor, payload::json, kind, namespace,
        (SELECT pg_current_xact_id()::text::bigint + shift FROM feed),
        chain(last_hash, event_content(version, time, payload_schema, type, actor, payload))
            OVER (PARTITION BY stream ORDER BY version ROWS UNBOUNDED PRECEDING)
    FROM ROWS FROM (
        unnest($17::uuid[]), unnest($18::integer[]), unnest($19::timestamptz[]), unnest($20::smallint[]),
        unnest($21::text[]), unnest($22::text[]), unnest($23::text[])
    ) AS event (stream, version, time, payload_schema, type, actor, payload)
    JOIN accepted ON uid = stream
    RETURNING stream, version, hash, position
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
SELECT DISTINCT ON (uid) uid, hash::bytea, position::bigint, pg_postmaster_start_time()::timestamptz AS life
FROM (
    SELECT uid, 0 AS version, last_hash AS hash, 0 AS position FROM accepted
    UNION ALL
    SELECT stream, version, hash, position FROM appended
) AS link
ORDER BY uid, version DESC;

-- name: Nudge :exec
-- Wakes the streams of the first array, each on behalf of the stream at the same place in the second.
UPDATE streams
SET wake_at = least(wake_at, $1::timestamptz), nudges = nudges + cardinality(sources), nudged_by = nudged_by || sources
FROM (
    SELECT target, array_agg(source) AS sources
    FROM ROWS FROM (unnest($2::uuid[]), unnest($3::uuid[])) AS nudge (target, source)
    GROUP BY target
) AS grouped
WHERE uid = ANY ($2::uuid[]) AND uid = target;
