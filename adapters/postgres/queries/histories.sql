-- name: Events :many
SELECT version, time, actor, type, payload_schema, payload
FROM events
WHERE stream = @uid AND version > @after
ORDER BY version
LIMIT nullif(@at_most::integer, 0);

-- name: Heads :many
SELECT streams.uid, streams.kind, streams.namespace, streams.name, streams.version, streams.live,
    streams.wake_at, streams.nudges, coalesce(listings.phase, '') AS phase, listings.finished_at
FROM streams LEFT JOIN listings ON listings.stream = streams.uid
WHERE streams.uid = ANY (@uids::uuid[]);

-- name: Due :many
SELECT streams.uid, streams.kind, streams.namespace, streams.name, streams.version, streams.live,
    streams.wake_at, streams.nudges, coalesce(listings.phase, '') AS phase, listings.finished_at
FROM streams LEFT JOIN listings ON listings.stream = streams.uid
WHERE wake_at <= @due_by AND (sqlc.arg(shards)::bigint >> (get_byte(uuid_send(uid),
    15) % sqlc.arg(shard_count)::integer)) & 1 = 1
ORDER BY wake_at
LIMIT nullif(@at_most::integer, 0);

-- name: Checkpoint :one
SELECT checkpoint FROM listings WHERE stream = $1;
