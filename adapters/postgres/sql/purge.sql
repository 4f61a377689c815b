-- Saved logs go with their streams, and labels with their listings.
WITH history AS (
    DELETE FROM events WHERE stream = ANY ($1::uuid[])
), listed AS (
    DELETE FROM listings WHERE stream = ANY ($1::uuid[])
)
DELETE FROM streams WHERE uid = ANY ($1::uuid[])
