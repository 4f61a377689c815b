-- The end of a statement about the rows of listing_labels that no listing accounts for.
FROM listing_labels AS label
WHERE NOT EXISTS (
    SELECT FROM listings
    WHERE (stream, live, created_at, namespace) = (label.stream, label.live, label.created_at, label.namespace)
        AND kind = 'Workflow' AND labels ->> label.key = label.value
)
