-- name: AuditHorizon :one
-- The last position that nothing can ever be committed at or before: every transaction with an id below the
-- snapshot's xmin has ended. Until this life of the server has appended, that holds for all that there is.
SELECT coalesce(max(position), 0)::bigint
FROM events
WHERE position < (
    SELECT CASE WHEN server_started = pg_postmaster_start_time()
        THEN pg_snapshot_xmin(pg_current_snapshot())::text::bigint + shift
        ELSE 9223372036854775807 END
    FROM feed
);

-- name: AuditPeriod :one
-- The first and last position of the events in the hours between two times, of which one may be NULL.
-- It steps through events_by_hour from each hour to the next, and needs no order between times and positions.
WITH RECURSIVE hours AS (
    SELECT min(date_trunc('hour', time AT TIME ZONE 'UTC')) AS hour
    FROM events
    WHERE date_trunc('hour', time AT TIME ZONE 'UTC')
        >= date_trunc('hour', coalesce(sqlc.narg(since)::timestamptz, '-infinity') AT TIME ZONE 'UTC')
    UNION ALL
    SELECT (SELECT min(date_trunc('hour', time AT TIME ZONE 'UTC'))
        FROM events WHERE date_trunc('hour', time AT TIME ZONE 'UTC') > hour)
    FROM hours
    WHERE hour < coalesce(sqlc.narg(until)::timestamptz, 'infinity') AT TIME ZONE 'UTC'
)
-- With = for the hour, the planner could read the whole feed in order to find these.
SELECT (CASE WHEN sqlc.narg(since)::timestamptz IS NULL THEN 0 ELSE coalesce(min((
    SELECT position FROM events WHERE date_trunc('hour', time AT TIME ZONE 'UTC') >= hour
    ORDER BY date_trunc('hour', time AT TIME ZONE 'UTC'), position LIMIT 1
)), 9223372036854775807) END)::bigint AS first,
    (CASE WHEN sqlc.narg(until)::timestamptz IS NULL THEN 9223372036854775807 ELSE coalesce(max((
    SELECT position FROM events WHERE date_trunc('hour', time AT TIME ZONE 'UTC') <= hour
    ORDER BY date_trunc('hour', time AT TIME ZONE 'UTC') DESC, position DESC LIMIT 1
)), 0) END)::bigint AS last
FROM hours
WHERE hour < coalesce(sqlc.narg(until)::timestamptz, 'infinity') AT TIME ZONE 'UTC';

-- name: LastPositionBefore :one
-- The last position of the events in the hours before a time. Unlike AuditPeriod it reads only the last 750 hours that have
-- events, so it is wrong if the clock has been ahead for as long as that, and has then been set back past all of them.
WITH RECURSIVE hours AS (
    (SELECT date_trunc('hour', time AT TIME ZONE 'UTC') AS hour, position, 1 AS count FROM events
    WHERE date_trunc('hour', time AT TIME ZONE 'UTC') < sqlc.arg(until)::timestamptz AT TIME ZONE 'UTC'
    ORDER BY date_trunc('hour', time AT TIME ZONE 'UTC') DESC, position DESC LIMIT 1)
    UNION ALL
    SELECT earlier.hour, earlier.position, hours.count + 1 FROM hours CROSS JOIN LATERAL (
        SELECT date_trunc('hour', e.time AT TIME ZONE 'UTC') AS hour, e.position FROM events AS e
        WHERE date_trunc('hour', e.time AT TIME ZONE 'UTC') < hours.hour
        ORDER BY date_trunc('hour', e.time AT TIME ZONE 'UTC') DESC, e.position DESC LIMIT 1
    ) AS earlier
    WHERE hours.count < 750
)
SELECT coalesce(max(position), 0)::bigint FROM hours;
