-- name: TallyPhases :many
SELECT phase AS name, count(*), NULL::timestamptz AS since
    FROM listings WHERE kind = 'Workflow' AND live GROUP BY phase;

-- name: TallyOverdue :many
SELECT kind AS name, count(*), min(wake_at)::timestamptz AS since FROM streams WHERE wake_at < $1 GROUP BY kind;

-- name: TallyTrouble :many
-- A removed workflow counts only while something is owed to it. The subqueries keep each lookup on its primary key.
SELECT label.value AS name, count(*),
    min((SELECT (status -> 'trouble' ->> 'since')::timestamptz
        FROM listings WHERE stream = label.stream))::timestamptz AS since
FROM listing_labels AS label
WHERE label.key = $1 AND (label.live OR (SELECT wake_at FROM streams WHERE uid = label.stream) IS NOT NULL)
GROUP BY label.value;

-- name: TallyRefusals :many
-- A refusal is named after its object, as KIND/NAME.
SELECT namespace, split_part(name, '/', 1)::text AS kind, count(*)
FROM listings WHERE listings.kind = 'Refusal' AND live GROUP BY 1, 2;

-- name: TallyExpired :one
SELECT count(*), min(expires_at)::timestamptz AS since FROM listings WHERE expires_at < $1;

-- name: LiveCrons :many
-- Those that need attention come first, and then the oldest, so that a limit keeps to the same ones.
SELECT uid, streams.namespace, streams.name, streams.version, count(*) OVER () AS total
FROM streams LEFT JOIN listings ON listings.stream = streams.uid
WHERE streams.kind = 'CronWorkflow' AND streams.live
ORDER BY coalesce(wake_at < @due_before::timestamptz, false) OR status -> 'trouble' IS NOT NULL DESC, created_at, uid
LIMIT @at_most::integer;

-- name: IdleTicks :many
-- What became of a cron's ticks since it last ran or was started anew, oldest first, among its versions (after, up_to].
-- The type is concatenated to keep the planner off events_by_type, which has every cron's.
SELECT (CASE
    WHEN type = 'CronTickFailed' THEN 'failed'
    WHEN type = 'CronTickMissed' OR payload ->> 'cause' IN ('WaitFailed', 'Cycle') THEN 'missed'
    WHEN type = 'CronTickQueued' THEN 'queued'
    WHEN payload -> 'blockedBy' IS NOT NULL THEN 'blocked'
    ELSE 'when'
END)::text AS reason
FROM events
WHERE events.stream = @uid AND events.version <= @up_to AND events.version > coalesce((
        SELECT version FROM events AS restart
        WHERE restart.stream = @uid AND restart.version > @after AND restart.version <= @up_to
            AND CASE WHEN type = 'CronUpdated' THEN payload -> 'restarted' IS NOT NULL
                ELSE type IN ('CronTickFired', 'CronResumed') END
        ORDER BY version DESC LIMIT 1
    ), @after)
    AND type || '' IN ('CronTickSkipped', 'CronTickFailed', 'CronTickMissed', 'CronTickQueued')
    AND (type = 'CronTickFailed' OR payload -> 'fromBacklog' IS NULL)
ORDER BY version;

-- name: LastSuccess :one
-- When a cron's last successful run began and ended, among its versions (after, up_to].
-- The type is concatenated to keep the planner off events_by_type, which has every cron's.
SELECT (
    SELECT fired.time FROM events AS fired
    WHERE fired.stream = @uid AND fired.version > @after AND fired.version < ended.version
        AND fired.type || '' = 'CronTickFired' AND fired.payload -> 'run' ->> 'uid' = ended.payload -> 'run' ->> 'uid'
    ORDER BY fired.version DESC LIMIT 1
)::timestamptz AS began, (ended.payload ->> 'finishedAt')::timestamptz AS finished
FROM (
    SELECT version, payload FROM events
    WHERE events.stream = @uid AND events.version > @after AND events.version <= @up_to
        AND type || '' = 'CronRunFinished' AND payload ->> 'phase' = 'Succeeded'
    ORDER BY version DESC LIMIT 1
) AS ended;
