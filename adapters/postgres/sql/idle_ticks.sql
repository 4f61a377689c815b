-- What became of a cron's ticks since it last ran or was started anew, oldest first, among its versions ($2, $3].
-- The type is concatenated to keep the planner off events_by_type, which has every cron's.
SELECT CASE
    WHEN type = 'CronTickFailed' THEN 'failed'
    WHEN type = 'CronTickMissed' THEN 'missed'
    WHEN type = 'CronTickQueued' THEN 'queued'
    WHEN payload -> 'blockedBy' IS NOT NULL THEN 'blocked'
    ELSE 'when'
END
FROM events
WHERE stream = $1 AND version <= $3 AND version > coalesce((
        SELECT version FROM events
        WHERE stream = $1 AND version > $2 AND version <= $3
            AND CASE WHEN type = 'CronUpdated' THEN payload -> 'restarted' IS NOT NULL ELSE type IN ('CronTickFired', 'CronResumed') END
        ORDER BY version DESC LIMIT 1
    ), $2)
    AND type || '' IN ('CronTickSkipped', 'CronTickFailed', 'CronTickMissed', 'CronTickQueued')
    AND (type = 'CronTickFailed' OR payload -> 'fromBacklog' IS NULL)
ORDER BY version
