-- name: CountStreams :one
SELECT count(*) FROM streams;

-- name: StreamsAfter :many
SELECT uid, version FROM streams WHERE uid > @after ORDER BY uid LIMIT @at_most::integer;

-- name: ScanStreams :many
SELECT uid, kind, namespace, name, version, live FROM streams WHERE uid BETWEEN @first::uuid AND @last::uuid;

-- name: ScanEvents :many
SELECT stream, version, time, actor, type, payload_schema, payload, kind, namespace, position, hash
FROM events
WHERE (stream, version) > (@after_stream::uuid, @after_version::integer) AND stream <= @last::uuid
ORDER BY stream, version
LIMIT @at_most::integer;

-- name: ScanListings :many
-- labelled says that listing_labels has all of the labels.
SELECT stream, kind, namespace, name, version, live, labels, phase, created_at, finished_at, status, manifest,
    checkpoint,
    (NOT EXISTS (
        SELECT FROM labels_of(listings) AS wanted
        WHERE wanted.namespace IS DISTINCT FROM (
            SELECT namespace FROM listing_labels
            WHERE (key, value, live, created_at, stream) = (wanted.key, wanted.value, wanted.live, wanted.created_at,
                wanted.stream)
        )
    ))::boolean AS labelled
FROM listings
WHERE stream BETWEEN @first::uuid AND @last::uuid;

-- name: StrayLabels :many
-- The streams that have rows in listing_labels which no listing accounts for.
SELECT DISTINCT label.stream
FROM listing_labels AS label
WHERE NOT EXISTS (
    SELECT FROM listings
    WHERE (stream, live, created_at, namespace) = (label.stream, label.live, label.created_at, label.namespace)
        AND kind = 'Workflow' AND labels ->> label.key = label.value
);

-- name: DeleteStrayLabels :exec
DELETE FROM listing_labels AS label
WHERE NOT EXISTS (
    SELECT FROM listings
    WHERE (stream, live, created_at, namespace) = (label.stream, label.live, label.created_at, label.namespace)
        AND kind = 'Workflow' AND labels ->> label.key = label.value
);

-- name: Relist :many
-- Replaces listings, but for those whose streams have moved on since they were read, and gives the UIDs of those
-- that it replaced. The locks, taken in key order, hold appends off meanwhile.
WITH unchanged AS (
    SELECT streams.uid, kind, namespace, name, streams.version, rebuilt.live, rebuilt.labels::jsonb AS labels,
        phase, created_at, finished_at,
        nullif(status, '')::json AS status, nullif(manifest, '')::json AS manifest,
            nullif(checkpoint, '')::json AS checkpoint
    FROM ROWS FROM (
        unnest(@uids::uuid[]), unnest(@versions::integer[]), unnest(@live::boolean[]), unnest(@labels::text[]),
        unnest(@phases::text[]), unnest(@created_at::timestamptz[]), unnest(@finished_at::timestamptz[]),
        unnest(@statuses::text[]), unnest(@manifests::text[]), unnest(@checkpoints::text[])
    ) AS rebuilt (uid, version, live, labels, phase, created_at, finished_at, status, manifest, checkpoint)
    JOIN streams USING (uid, version)
    ORDER BY streams.uid
    FOR SHARE OF streams
)
INSERT INTO listings
SELECT * FROM unchanged
ON CONFLICT (stream) DO UPDATE
SET (kind, namespace, name, version, live, labels, phase, created_at, finished_at, status, manifest, checkpoint) = (
    excluded.kind, excluded.namespace, excluded.name, excluded.version, excluded.live, excluded.labels, excluded.phase,
    excluded.created_at, excluded.finished_at, excluded.status, excluded.manifest, excluded.checkpoint
)
RETURNING stream;

-- name: Relabel :exec
INSERT INTO listing_labels
SELECT label.* FROM listings, labels_of(listings) AS label WHERE listings.stream = ANY (@uids::uuid[])
ON CONFLICT DO NOTHING;

-- name: Vanished :many
SELECT expected::uuid
FROM unnest(@uids::uuid[]) AS expected
WHERE NOT EXISTS (SELECT FROM streams WHERE uid = expected)
    AND NOT EXISTS (SELECT FROM events WHERE purged_uid(type, payload) = expected::text);

-- name: MissingLinks :many
-- The links that the database does not have. A purge accounts for one if it came at that link, or at a later one.
SELECT link.uid::uuid AS uid, coalesce(streams.kind, '') AS kind, coalesce(streams.namespace, '') AS namespace,
    coalesce(streams.name, '') AS name, link.version::integer AS version, link.hash::text AS hash,
        (events.hash IS NOT NULL)::boolean AS has_event,
    EXISTS (
        SELECT FROM events AS purge
        WHERE purged_uid(purge.type, purge.payload) = link.uid::text
            AND (purge.payload ->> 'hash' = link.hash OR (purge.payload ->> 'version')::integer > link.version)
    ) AS was_purged
FROM ROWS FROM (unnest(@uids::uuid[]), unnest(@versions::integer[]), unnest(@hashes::text[])) AS link (uid, version,
    hash)
LEFT JOIN streams ON streams.uid = link.uid
LEFT JOIN events ON events.stream = link.uid AND events.version = link.version
WHERE encode(events.hash, 'hex') IS DISTINCT FROM link.hash;
