-- Steps through the index from each namespace to the next.
WITH RECURSIVE found (kind, namespace) AS (
    SELECT kind, ''::text FROM unnest(ARRAY['Workflow', 'CronWorkflow', 'WorkflowTemplate']) AS kind
    UNION ALL
    SELECT kind, (SELECT min(namespace) FROM listings WHERE listings.kind = found.kind AND listings.namespace > found.namespace)
    FROM found
    WHERE namespace IS NOT NULL
)
SELECT DISTINCT namespace FROM found WHERE namespace <> '' ORDER BY namespace LIMIT $1
