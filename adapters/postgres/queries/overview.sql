-- name: WorkflowEnds :many
-- For each workflow, its latest end. An end of format level 1 has no cause.
SELECT listings.stream AS uid, listings.name, ended.version,
    (ended.type = 'WorkflowSucceeded' OR ended.payload ->> 'cause' IS NOT NULL)::boolean AS is_complete,
    (ended.payload -> 'failedStep')::json AS failed_step
FROM unnest(@uids::uuid[]) AS failed (stream)
JOIN listings USING (stream),
LATERAL (
    SELECT version, type, payload FROM events
    WHERE stream = failed.stream AND type IN ('WorkflowSucceeded', 'WorkflowFailed', 'WorkflowErrored', 'WorkflowAbandoned')
    ORDER BY version DESC LIMIT 1
) AS ended;
