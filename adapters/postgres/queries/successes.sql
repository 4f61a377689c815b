-- name: Successes :many
-- The label's index has the live runs and the removed in a range each. OFFSET holds each to one look-up by key.
SELECT run.stream, run.kind, run.namespace, run.name, run.version, run.live, run.labels, run.phase, run.created_at,
    run.finished_at, run.status, NULL::json AS manifest
FROM (
    SELECT part.stream, part.created_at FROM unnest('{t,f}'::boolean[]) AS wanted (live),
    LATERAL (
        SELECT label.stream, label.created_at FROM listing_labels AS label
        WHERE label.namespace = @namespace AND label.key = @label AND label.value = @name AND label.live = wanted.live
        ORDER BY label.created_at DESC LIMIT @searched::integer
    ) AS part
    ORDER BY part.created_at DESC LIMIT @searched::integer
) AS newest,
LATERAL (SELECT * FROM listings WHERE listings.stream = newest.stream OFFSET 0) AS run
WHERE run.phase = 'Succeeded'
ORDER BY newest.created_at DESC LIMIT @at_most::integer;
