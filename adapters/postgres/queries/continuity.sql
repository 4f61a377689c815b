-- name: Extent :one
-- How far the history reaches, and how far it did when this life of the server first appended.
WITH reach AS (
    SELECT latest, CASE WHEN server_started = pg_postmaster_start_time() THEN inherited ELSE latest END AS inherited
    FROM feed, (SELECT coalesce(max(position), 0) AS latest FROM events) AS highest
)
SELECT pg_postmaster_start_time()::timestamptz AS life, latest::bigint, inherited::bigint,
    (SELECT time FROM events WHERE position <= latest ORDER BY position DESC LIMIT 1)::timestamptz AS latest_at,
    (SELECT time FROM events WHERE position <= inherited ORDER BY position DESC LIMIT 1)::timestamptz AS inherited_at
FROM reach;

-- name: IsReadOnly :one
SELECT current_setting('transaction_read_only')::boolean;

-- name: WorkingBackends :many
-- Those that are not waiting for their clients.
SELECT pid::integer FROM pg_catalog.pg_stat_activity WHERE wait_event_type IS DISTINCT FROM 'Client';

-- name: Stranded :many
-- The streams whose wake time was set by a clock that was ahead of the present one.
-- It is asked once for each take-over, so it makes do with the index of wake times.
SELECT uid, kind, namespace, name
FROM streams
WHERE wake_at IS NOT NULL AND wake_set_at > @later_than::timestamptz
    AND (sqlc.arg(shards)::bigint >> (get_byte(uuid_send(uid), 15) % sqlc.arg(shard_count)::integer)) & 1 = 1;

-- name: FirstHeld :one
-- The time of the first event past the feed's horizon, if it has not moved on since it was read.
SELECT (
    SELECT time FROM events
    WHERE position > @horizon::bigint AND position >= (
        SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint + shift FROM feed
    )
    ORDER BY position LIMIT 1
)::timestamptz;
