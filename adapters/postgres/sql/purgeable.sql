-- Locks workflows in key order, and gives what decides whether they may be purged.
SELECT uid, namespace, name, live, wake_at IS NOT NULL, version,
    coalesce((SELECT phase FROM listings WHERE stream = uid), ''),
    coalesce((SELECT encode(hash, 'hex') FROM events WHERE stream = uid AND events.version = streams.version), '')
FROM streams
WHERE uid = ANY ($1::uuid[]) AND kind = 'Workflow'
ORDER BY uid
FOR UPDATE
