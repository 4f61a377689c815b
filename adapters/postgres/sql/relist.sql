-- Replaces a listing, unless the stream has moved on since it was read. The lock holds appends off meanwhile.
INSERT INTO listings
SELECT uid, kind, namespace, name, version, $3, $4::text::jsonb, $5, $6, $7, $8::text::json, $9::text::json, $10::text::json
FROM streams
WHERE uid = $1 AND version = $2
FOR SHARE
ON CONFLICT (stream) DO UPDATE
SET (kind, namespace, name, version, live, labels, phase, created_at, finished_at, status, manifest, checkpoint) = (
    excluded.kind, excluded.namespace, excluded.name, excluded.version, excluded.live, excluded.labels, excluded.phase,
    excluded.created_at, excluded.finished_at, excluded.status, excluded.manifest, excluded.checkpoint
)
