-- The start of a query for listings: the caller adds which.
SELECT stream, kind, namespace, name, version, live, labels, phase, created_at, finished_at, status::text,
    CASE WHEN $1::boolean THEN manifest::text END
FROM listings
