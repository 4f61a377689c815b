-- name: AddOccurrences :exec
-- Follows Append in its transaction, and leaves out those of the changes that were refused.
INSERT INTO occurrences (namespace, id, shard, due_at, body)
SELECT events.namespace, added.id, added.shard, added.due_at, added.body::json
FROM ROWS FROM (
    unnest($1::uuid[]), unnest($2::integer[]), unnest($3::uuid[]), unnest($4::smallint[]), unnest($5::timestamptz[]),
    unnest($6::text[])
) WITH ORDINALITY AS added (stream, version, id, shard, due_at, body, place)
JOIN events ON events.stream = added.stream AND events.version = added.version
WHERE EXISTS (SELECT FROM streams WHERE streams.kind = 'Notifier' AND live)
    AND events.position + 0 = (SELECT pg_current_xact_id()::text::bigint + shift FROM feed)
    AND NOT EXISTS (SELECT FROM occurrences AS kept WHERE kept.id = added.id)
ORDER BY place;

-- name: SettleDeliveries :exec
-- Follows Append in the same way.
DELETE FROM deliveries
USING ROWS FROM (unnest($1::uuid[]), unnest($2::integer[]), unnest($3::uuid[])) AS settled (stream, version, id)
WHERE deliveries.notifier = settled.stream AND deliveries.id = settled.id
    AND (SELECT events.position FROM events WHERE events.stream = settled.stream AND events.version = settled.version)
        = (SELECT pg_current_xact_id()::text::bigint + shift FROM feed);

-- name: Unrouted :many
SELECT DISTINCT namespace FROM occurrences
WHERE (due_at IS NULL OR due_at <= @now) AND (sqlc.arg(shards)::bigint >> shard) & 1 = 1;

-- name: Occurrences :many
SELECT position, body FROM occurrences
WHERE namespace = @namespace AND (due_at IS NULL OR due_at <= @now)
ORDER BY position
LIMIT @at_most::integer;

-- name: NotifiersOf :many
SELECT stream, kind, namespace, name, version, live, labels, phase, created_at, finished_at, status, manifest
FROM listings
WHERE kind = 'Notifier' AND live AND (namespace = @namespace OR status ->> 'allNamespaces' = 'true');

-- name: Incidents :many
SELECT name, series, occasion, resolved FROM incidents WHERE namespace = @namespace AND series = ANY (@series::text[]);

-- name: RouteOccurrences :one
-- Changes nothing unless it can have all the occurrences, and says whether it could.
WITH held AS (
    SELECT position FROM occurrences
    WHERE namespace = $1::text AND position = ANY ($2::bigint[]) AND id = ANY ($3::uuid[])
    FOR UPDATE SKIP LOCKED
), verdict AS (
    SELECT count(*) = cardinality($2::bigint[]) AS whole FROM held
), taken AS (
    DELETE FROM occurrences
    WHERE namespace = $1::text AND position = ANY ($2::bigint[]) AND (SELECT whole FROM verdict)
), queued AS (
    INSERT INTO deliveries (notifier, id, queued_at, body)
    SELECT addressed.notifier, ($5::uuid[])[parcel], $4::timestamptz, ($6::text[])[parcel]::json
    FROM ROWS FROM (unnest($7::integer[]), unnest($8::uuid[])) AS addressed (parcel, notifier)
    WHERE (SELECT whole FROM verdict)
    ORDER BY parcel
    ON CONFLICT DO NOTHING
), remembered AS (
    INSERT INTO incidents (namespace, series, name, occasion, resolved, changed_at)
    SELECT $1::text, changed.series, changed.name, changed.occasion, changed.resolved, $4::timestamptz
    FROM ROWS FROM (unnest($9::text[]), unnest($10::text[]), unnest($11::text[]), unnest($12::boolean[]))
        AS changed (series, name, occasion, resolved)
    WHERE (SELECT whole FROM verdict)
    ON CONFLICT (namespace, series, name) DO UPDATE SET resolved = excluded.resolved, changed_at = excluded.changed_at
)
SELECT whole::boolean FROM verdict;

-- name: ForgetIncidents :exec
DELETE FROM incidents
WHERE incidents.namespace = $1::text AND (series, name) IN (
    SELECT stale.series, stale.name FROM incidents AS stale
    WHERE stale.namespace = $1::text AND stale.changed_at < $2::timestamptz
    ORDER BY stale.changed_at LIMIT 512
    FOR UPDATE SKIP LOCKED
);

-- name: Deliveries :many
SELECT queued_at, body FROM deliveries WHERE notifier = @notifier ORDER BY position LIMIT @at_most::integer;
