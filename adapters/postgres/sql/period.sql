-- The first and last position of the events in the hours from $1's to $2's, of which one may be NULL.
-- It steps through events_by_hour from each hour to the next, and needs no order between times and positions.
WITH RECURSIVE hours (hour) AS (
    SELECT min(date_trunc('hour', time AT TIME ZONE 'UTC'))
    FROM events
    WHERE date_trunc('hour', time AT TIME ZONE 'UTC') >= date_trunc('hour', coalesce($1::timestamptz, '-infinity') AT TIME ZONE 'UTC')
    UNION ALL
    SELECT (SELECT min(date_trunc('hour', time AT TIME ZONE 'UTC')) FROM events WHERE date_trunc('hour', time AT TIME ZONE 'UTC') > hour)
    FROM hours
    WHERE hour < coalesce($2::timestamptz, 'infinity') AT TIME ZONE 'UTC'
)
-- With = for the hour, the planner could read the whole feed in order to find these.
SELECT CASE WHEN $1 IS NULL THEN 0 ELSE coalesce(min((
    SELECT position FROM events WHERE date_trunc('hour', time AT TIME ZONE 'UTC') >= hour
    ORDER BY date_trunc('hour', time AT TIME ZONE 'UTC'), position LIMIT 1
)), 9223372036854775807) END, CASE WHEN $2 IS NULL THEN 9223372036854775807 ELSE coalesce(max((
    SELECT position FROM events WHERE date_trunc('hour', time AT TIME ZONE 'UTC') <= hour
    ORDER BY date_trunc('hour', time AT TIME ZONE 'UTC') DESC, position DESC LIMIT 1
)), 0) END
FROM hours
WHERE hour < coalesce($2::timestamptz, 'infinity') AT TIME ZONE 'UTC'
