-- name: NoteSuspects :exec
-- These writes must outlast only the crash of a replica, so they wait for neither the disk nor a standby.
WITH lazily AS (SELECT set_config('synchronous_commit', 'off', true))
INSERT INTO suspects (stream, version)
SELECT uid, version FROM streams, lazily WHERE uid = ANY (@uids::uuid[]) AND kind IN ('Workflow', 'CronWorkflow')
ON CONFLICT (stream) DO UPDATE SET version = excluded.version, deaths = 0
WHERE suspects.halted_by = '' AND suspects.version <> excluded.version;

-- name: ClearSuspects :exec
WITH lazily AS (SELECT set_config('synchronous_commit', 'off', true))
DELETE FROM suspects USING lazily WHERE stream = ANY (@uids::uuid[]);

-- name: SaveSuspect :exec
WITH lazily AS (SELECT set_config('synchronous_commit', 'off', true))
INSERT INTO suspects (stream, version, deaths, halted_by)
SELECT @uid::uuid, @version::integer, @deaths::integer, @halted_by::text FROM lazily
ON CONFLICT (stream) DO UPDATE SET version = excluded.version, deaths = excluded.deaths, halted_by = excluded.halted_by;

-- name: Suspects :many
-- Also deletes those that have moved on or been purged.
WITH standing AS (
    SELECT streams.uid, streams.kind, streams.namespace, streams.name, streams.version, suspects.deaths,
        suspects.halted_by, (NOT streams.live OR listings.finished_at IS NOT NULL)::boolean AS ended
    FROM suspects
    JOIN streams ON streams.uid = suspects.stream
    LEFT JOIN listings ON listings.stream = suspects.stream
    WHERE suspects.version = streams.version OR suspects.halted_by <> ''
), outdated AS (
    DELETE FROM suspects WHERE stream IN (
        SELECT s.stream FROM suspects AS s WHERE s.stream NOT IN (SELECT uid FROM standing) FOR UPDATE SKIP LOCKED
    )
)
SELECT uid, kind, namespace, name, version, deaths, halted_by, ended FROM standing;
