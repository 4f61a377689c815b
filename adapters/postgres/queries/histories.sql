-- name: Events :many
SELECT version, time, actor, type, payload_schema, payload, hash
FROM events
WHERE stream = @uid AND version > @after
ORDER BY version
LIMIT nullif(@at_most::integer, 0);

-- name: Heads :many
SELECT streams.uid, streams.kind, streams.namespace, streams.name, streams.version, streams.live,
    streams.wake_at, streams.nudges, streams.nudged_by, coalesce(listings.phase, '') AS phase, listings.finished_at
FROM streams LEFT JOIN listings ON listings.stream = streams.uid
WHERE streams.uid = ANY (@uids::uuid[]);

-- name: Due :many
-- The streams that have notices come after the others, as due now.
(
    SELECT streams.uid, streams.kind, streams.namespace, streams.name, streams.version, streams.live,
        streams.wake_at, streams.nudges, streams.nudged_by, coalesce(listings.phase, '') AS phase, listings.finished_at
    FROM streams LEFT JOIN listings ON listings.stream = streams.uid
    WHERE streams.wake_at <= @due_by AND (sqlc.arg(shards)::bigint >> (get_byte(uuid_send(streams.uid),
        15) % sqlc.arg(shard_count)::integer)) & 1 = 1
    ORDER BY streams.wake_at
    LIMIT nullif(@at_most::integer, 0)
)
UNION ALL
SELECT s.uid, s.kind, s.namespace, s.name, s.version, s.live, @now::timestamptz, s.nudges, s.nudged_by, '', NULL
FROM streams AS s
WHERE s.uid = ANY (ARRAY(SELECT DISTINCT follower FROM notices))
    AND (sqlc.arg(shards)::bigint >> (get_byte(uuid_send(s.uid), 15) % sqlc.arg(shard_count)::integer)) & 1 = 1;

-- name: Attended :many
-- It is asked once for each take-over, so it makes do with the index of wake times.
SELECT uid, kind, namespace, name
FROM streams
WHERE wake_at IS NOT NULL AND attended
    AND (sqlc.arg(shards)::bigint >> (get_byte(uuid_send(uid), 15) % sqlc.arg(shard_count)::integer)) & 1 = 1;

-- name: Demands :many
SELECT uid, kind, namespace, name, demands FROM streams WHERE demands IS NOT NULL ORDER BY uid;

-- name: Checkpoint :one
SELECT checkpoint FROM listings WHERE stream = $1;
