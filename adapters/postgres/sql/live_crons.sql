-- Those that need attention come first, and then the oldest, so that a limit keeps to the same ones.
SELECT uid, streams.namespace, streams.name, streams.version, count(*) OVER ()
FROM streams LEFT JOIN listings ON listings.stream = streams.uid
WHERE streams.kind = 'CronWorkflow' AND streams.live
ORDER BY coalesce(wake_at < $1, false) OR status -> 'trouble' IS NOT NULL DESC, created_at, uid
LIMIT $2
