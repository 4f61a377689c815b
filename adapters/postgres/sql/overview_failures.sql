-- For each workflow, the last step to fail among the last events of its history.
SELECT failed.stream, step.node, left(step.message, 300)
FROM unnest($1::uuid[]) AS failed (stream),
LATERAL (
    SELECT payload ->> 'node' AS node, payload ->> 'message' AS message
    FROM (SELECT version, type, payload FROM events WHERE stream = failed.stream ORDER BY version DESC LIMIT 300) AS last
    -- What is around a step only passes its failure on.
    WHERE CASE WHEN type IN ('NodeFailed', 'NodeErrored', 'NodeRejected')
        THEN payload ->> 'message' NOT SIMILAR TO '(child |No more retries left)%' END
    ORDER BY payload -> 'exitCode' IS NOT NULL DESC, version DESC LIMIT 1
) AS step
