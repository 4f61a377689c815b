-- The last position that nothing can ever be committed at or before: every transaction with an id below the
-- snapshot's xmin has ended. Until this life of the server has appended, that holds for all that there is.
SELECT coalesce(max(position), 0)
FROM events
WHERE position < (
    SELECT CASE WHEN server_started = pg_postmaster_start_time()
        THEN pg_snapshot_xmin(pg_current_snapshot())::text::bigint + shift
        ELSE 9223372036854775807 END
    FROM feed
)
