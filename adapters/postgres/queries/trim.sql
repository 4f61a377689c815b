-- name: LastTrims :many
-- The last HistoryTrimmed of each stream that has one. The type is hidden from its index, which has all streams' trims.
SELECT wanted::uuid AS uid, trim.payload_schema, trim.payload
FROM unnest(@uids::uuid[]) AS wanted, LATERAL (
    SELECT payload_schema, payload FROM events
    WHERE stream = wanted AND type || '' = 'HistoryTrimmed'
    ORDER BY version DESC LIMIT 1
) AS trim;

-- name: Trimmable :many
-- A page of the streams of some kinds. Each has the time of its first event of some types, and the version from which
-- its events must stay: a cache keeps the last that it saved.
WITH page AS (
    SELECT uid, kind, namespace, name, version FROM streams
    WHERE uid > @after AND kind = ANY (@kinds::text[]) AND version > 1
    ORDER BY uid LIMIT @at_most::integer
), bounded AS (
    SELECT uid, kind, namespace, name, CASE WHEN kind <> 'CacheEntry' THEN page.version + 1 ELSE coalesce((
        SELECT events.version FROM events
        WHERE stream = uid AND type || '' = 'CacheEntrySaved' ORDER BY events.version DESC LIMIT 1
    ), 0) END AS keep_from
    FROM page
)
SELECT uid, kind, namespace, name, keep_from::integer AS keep_from, (
    SELECT time FROM events
    WHERE stream = uid AND version < keep_from AND type || '' = ANY (@types::text[]) ORDER BY version LIMIT 1
)::timestamptz AS oldest
FROM bounded
ORDER BY uid;

-- name: ClaimTrim :one
-- Lets one transaction at a time trim a stream, without holding its appends off.
SELECT pg_try_advisory_xact_lock(hashtextextended('wakeline trim ' || @uid::text, 0))::boolean;

-- name: LockHead :one
SELECT version FROM streams WHERE uid = @uid FOR NO KEY UPDATE;

-- name: AppendTrim :exec
-- Appends to a stream that is locked at a version. Unlike Append it decides nothing, and so leaves all but the versions
-- as they are. Its transaction may have got its id before that of the event that it follows, and must not overtake it.
WITH moved AS (
    UPDATE streams SET version = streams.version + 1 WHERE uid = @uid::uuid
), listed AS (
    UPDATE listings SET version = listings.version + 1 WHERE listings.stream = @uid::uuid
)
INSERT INTO events (stream, version, time, payload_schema, type, actor, payload, kind, namespace, position, hash)
SELECT last.stream, last.version + 1, @at::timestamptz, @payload_schema::smallint, @type::text, @actor::text,
    sqlc.arg(payload)::text::json, last.kind, last.namespace,
    greatest(last.position, (SELECT pg_current_xact_id()::text::bigint + shift FROM feed)),
    chain_link(last.hash, NULL, event_content(last.version + 1, @at::timestamptz, @payload_schema::smallint, @type::text,
        @actor::text, sqlc.arg(payload)::text))
FROM events AS last
WHERE last.stream = @uid::uuid AND last.version = @version::integer;

-- name: Trim :exec
DELETE FROM events
USING ROWS FROM (unnest(@firsts::integer[]), unnest(@lasts::integer[])) AS gap (first, last)
WHERE stream = @uid AND version BETWEEN gap.first AND gap.last;

-- name: ForgetCheckpoint :exec
UPDATE listings SET checkpoint = NULL WHERE stream = @uid;
