-- Steps through the index from each namespace to the next.
WITH RECURSIVE found (namespace) AS (
    SELECT min(namespace) FROM listings WHERE namespace > ''
    UNION ALL
    SELECT (SELECT min(namespace) FROM listings WHERE listings.namespace > found.namespace) FROM found WHERE namespace IS NOT NULL
)
SELECT namespace FROM found WHERE namespace IS NOT NULL LIMIT $1
