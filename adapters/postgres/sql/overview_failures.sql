-- The latest failed workflows, each with the last step to fail among the last events of its history.
SELECT failed.stream, failed.namespace, failed.name, coalesce(failed.finished_at, failed.created_at),
    coalesce(step.node, ''), left(coalesce(step.message, failed.status ->> 'message', ''), 300)
FROM (
    SELECT range.*
    FROM (SELECT * FROM unnest('{Failed,Error}'::text[]) AS phase, unnest('{t,f}'::boolean[]) AS live) AS wanted,
    LATERAL (
        SELECT stream, namespace, name, created_at, finished_at, status FROM listings
        WHERE kind = 'Workflow' /* namespace */ AND live = wanted.live AND phase = wanted.phase AND created_at >= $1
        ORDER BY created_at DESC LIMIT $2
    ) AS range
    ORDER BY created_at DESC LIMIT $2
) AS failed
LEFT JOIN LATERAL (
    SELECT payload ->> 'node' AS node, payload ->> 'message' AS message
    FROM (SELECT version, type, payload FROM events WHERE stream = failed.stream ORDER BY version DESC LIMIT 100) AS last
    -- What is around a step only passes its failure on.
    WHERE CASE WHEN type IN ('NodeFailed', 'NodeErrored', 'NodeRejected')
        THEN payload ->> 'message' NOT SIMILAR TO '(child |No more retries left)%' END
    ORDER BY payload -> 'exitCode' IS NOT NULL DESC, version DESC LIMIT 1
) AS step ON true
