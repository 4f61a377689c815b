-- name: LockPurgeable :many
-- Locks workflows in key order, and gives what decides whether they may be purged.
SELECT uid, namespace, name, live, (wake_at IS NOT NULL)::boolean AS owes, version,
    EXISTS (SELECT FROM notices WHERE source = uid) AS unheard,
    coalesce((SELECT phase FROM listings WHERE stream = uid), '')::text AS phase,
    coalesce((SELECT encode(hash, 'hex') FROM events WHERE stream = uid AND events.version = streams.version),
        '')::text AS hash
FROM streams
WHERE uid = ANY (@uids::uuid[]) AND kind = 'Workflow'
ORDER BY uid
FOR UPDATE;

-- name: Purge :exec
-- Saved logs go with their streams, and labels with their listings.
WITH history AS (
    DELETE FROM events WHERE stream = ANY (@uids::uuid[])
), spent AS (
    DELETE FROM usage WHERE stream = ANY (@uids::uuid[])
), listed AS (
    DELETE FROM listings WHERE stream = ANY (@uids::uuid[])
)
DELETE FROM streams WHERE uid = ANY (@uids::uuid[]);

-- name: CronsOfRuns :many
SELECT DISTINCT (payload ->> 'cron')::text AS cron
FROM events
WHERE stream = ANY (@uids::uuid[]) AND version = 1 AND payload ->> 'cron' <> '';

-- name: PurgedName :one
SELECT streams.name FROM events JOIN streams ON uid = stream WHERE purged_uid(type, payload) = @uid::text;
