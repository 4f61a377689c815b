-- name: GetListing :one
SELECT stream, kind, namespace, name, version, live, labels, phase, created_at, finished_at, status,
    (CASE WHEN @with_manifest::boolean THEN manifest END)::json AS manifest
FROM listings
WHERE stream = @uid;

-- name: FindListing :one
-- The live one need not be the newest: an imported run keeps the time that Argo created it at.
SELECT stream, kind, namespace, name, version, live, labels, phase, created_at, finished_at, status,
    (CASE WHEN @with_manifest::boolean THEN manifest END)::json AS manifest
FROM listings
WHERE stream = coalesce(
    (SELECT uid FROM streams AS s WHERE s.kind = @kind AND s.namespace = @namespace AND s.name = @name AND s.live),
    (
        SELECT l.stream FROM listings AS l WHERE l.kind = @kind AND l.namespace = @namespace AND l.name = @name
        ORDER BY l.created_at DESC LIMIT 1
    )
);

-- name: NamespacesInUse :many
-- Steps through the index from each namespace to the next.
WITH RECURSIVE found AS (
    SELECT min(namespace) AS namespace FROM listings WHERE namespace > ''
    UNION ALL
    SELECT (SELECT min(namespace) FROM listings WHERE listings.namespace > found.namespace)
        FROM found WHERE namespace IS NOT NULL
)
SELECT found.namespace::text FROM found WHERE found.namespace IS NOT NULL LIMIT @at_most::integer;

-- name: RunsNamedBetween :many
SELECT name, stream AS uid FROM listings
WHERE name BETWEEN @first AND @last AND kind = 'Workflow' AND namespace = @namespace
ORDER BY name LIMIT @most::integer;
