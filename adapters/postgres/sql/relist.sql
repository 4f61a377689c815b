-- Replaces listings, but for those whose streams have moved on since they were read, and gives the UIDs of those
-- that it replaced. The locks, taken in key order, hold appends off meanwhile.
WITH unchanged AS (
    SELECT uid, kind, namespace, name, version, rebuilt.live, labels::jsonb, phase, created_at, finished_at,
        status::json, manifest::json, checkpoint::json
    FROM unnest(
        $1::uuid[], $2::integer[], $3::boolean[], $4::text[], $5::text[], $6::timestamptz[], $7::timestamptz[],
        $8::text[], $9::text[], $10::text[]
    ) AS rebuilt (uid, version, live, labels, phase, created_at, finished_at, status, manifest, checkpoint)
    JOIN streams USING (uid, version)
    ORDER BY uid
    FOR SHARE OF streams
)
INSERT INTO listings
SELECT * FROM unchanged
ON CONFLICT (stream) DO UPDATE
SET (kind, namespace, name, version, live, labels, phase, created_at, finished_at, status, manifest, checkpoint) = (
    excluded.kind, excluded.namespace, excluded.name, excluded.version, excluded.live, excluded.labels, excluded.phase,
    excluded.created_at, excluded.finished_at, excluded.status, excluded.manifest, excluded.checkpoint
)
RETURNING stream
