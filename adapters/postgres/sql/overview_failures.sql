-- For each workflow, its latest end. An end of format level 1 has no cause.
SELECT failed.stream, listings.name, ended.version,
    ended.type = 'WorkflowSucceeded' OR ended.payload ->> 'cause' IS NOT NULL,
    (ended.payload -> 'failedStep')::text
FROM unnest($1::uuid[]) AS failed (stream)
JOIN listings USING (stream),
LATERAL (
    SELECT version, type, payload FROM events
    WHERE stream = failed.stream AND type IN ('WorkflowSucceeded', 'WorkflowFailed', 'WorkflowErrored', 'WorkflowAbandoned')
    ORDER BY version DESC LIMIT 1
) AS ended
