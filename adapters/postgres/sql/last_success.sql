-- When a cron's last successful run began and ended, among its versions ($2, $3].
-- The type is concatenated to keep the planner off events_by_type, which has every cron's.
SELECT (
    SELECT fired.time FROM events AS fired
    WHERE fired.stream = $1 AND fired.version > $2 AND fired.version < ended.version
        AND fired.type || '' = 'CronTickFired' AND fired.payload -> 'run' ->> 'uid' = ended.payload -> 'run' ->> 'uid'
    ORDER BY fired.version DESC LIMIT 1
), (ended.payload ->> 'finishedAt')::timestamptz
FROM (
    SELECT version, payload FROM events
    WHERE stream = $1 AND version > $2 AND version <= $3 AND type || '' = 'CronRunFinished' AND payload ->> 'phase' = 'Succeeded'
    ORDER BY version DESC LIMIT 1
) AS ended
