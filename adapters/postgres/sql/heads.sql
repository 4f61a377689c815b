-- The start of a query for streams' heads: the caller adds which.
SELECT streams.uid, streams.kind, streams.namespace, streams.name, streams.version, streams.live,
    streams.wake_at, streams.nudges, coalesce(listings.phase, ''), listings.finished_at
FROM streams LEFT JOIN listings ON listings.stream = streams.uid
