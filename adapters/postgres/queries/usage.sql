-- name: WriteUsage :exec
-- Writes entries of usage. It follows Append in its transaction, and passes over the streams that Append left out: their
-- event at that version is not this transaction's. A version of 0 is a rebuild's, which has locked its streams.
INSERT INTO usage
SELECT entry.stream, entry.hour, entry.steps, entry.estimated, entry.millis, entry.cpu, entry.memory, entry.gpu, entry.fate,
    workflow.namespace, workflow.labels::jsonb
FROM ROWS FROM (
    unnest($1::uuid[]), unnest($2::integer[]), unnest($3::text[]), unnest($4::text[])
) AS workflow (uid, version, namespace, labels)
JOIN ROWS FROM (
    unnest($5::uuid[]), unnest($6::timestamptz[]), unnest($7::text[]), unnest($8::bigint[]), unnest($9::bigint[]),
    unnest($10::bigint[]), unnest($11::bigint[]), unnest($12::bigint[]), unnest($13::bigint[])
) AS entry (stream, hour, fate, steps, estimated, millis, cpu, memory, gpu) ON entry.stream = workflow.uid
WHERE workflow.version = 0
    OR (SELECT position FROM events WHERE events.stream = workflow.uid AND events.version = workflow.version)
        = (SELECT pg_current_xact_id()::text::bigint + shift FROM feed)
ON CONFLICT (stream, hour, fate) DO UPDATE
SET (steps, estimated, millis, cpu, memory, gpu, labels) = (
    excluded.steps, excluded.estimated, excluded.millis, excluded.cpu, excluded.memory, excluded.gpu, excluded.labels
);

-- name: DeleteUsage :exec
DELETE FROM usage WHERE stream = ANY (@uids::uuid[]);

-- name: ScanUsage :many
SELECT stream, hour, fate, steps, estimated, millis, cpu, memory, gpu, namespace, labels
FROM usage
WHERE stream BETWEEN @first::uuid AND @last::uuid
ORDER BY stream, hour, fate;

-- name: UsageCompleteSince :one
SELECT usage_complete_since FROM installation;

-- name: CompleteUsage :exec
UPDATE installation SET usage_complete_since = NULL WHERE usage_complete_since IS NOT NULL;
