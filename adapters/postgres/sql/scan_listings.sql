-- The columns of listings.sql, then the checkpoint, and whether listing_labels has all of the labels.
SELECT stream, kind, namespace, name, version, live, labels, phase, created_at, finished_at, status::text, manifest::text,
    checkpoint::text,
    NOT EXISTS (
        SELECT FROM labels_of(listings) AS wanted
        WHERE wanted.namespace IS DISTINCT FROM (
            SELECT namespace FROM listing_labels
            WHERE (key, value, live, created_at, stream) = (wanted.key, wanted.value, wanted.live, wanted.created_at, wanted.stream)
        )
    )
FROM listings
WHERE stream BETWEEN $1 AND $2
