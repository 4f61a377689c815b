-- Counts come from an index alone, one range for each bucket and phase. Only a sample of the rows is read, for durations.
-- The caller puts the namespace's condition in place of each /* namespace */.
SELECT bucket.start, counted.succeeded, counted.failed, counted.unfinished, coalesce(timed.median, '0'), coalesce(timed.slow, '0')
FROM (SELECT $1::timestamptz + $2::interval * n AS start FROM generate_series(0, $3::integer - 1) AS n) AS bucket,
LATERAL (
    SELECT sum(count) FILTER (WHERE wanted.phase = 'Succeeded')::bigint AS succeeded,
        sum(count) FILTER (WHERE wanted.phase IN ('Failed', 'Error'))::bigint AS failed,
        sum(count) FILTER (WHERE wanted.phase IN ('Pending', 'Running'))::bigint AS unfinished
    FROM (SELECT * FROM unnest('{Succeeded,Failed,Error,Pending,Running}'::text[]) AS phase, unnest('{t,f}'::boolean[]) AS live) AS wanted,
    LATERAL (
        SELECT count(*) FROM listings
        WHERE kind = 'Workflow' /* namespace */ AND live = wanted.live AND phase = wanted.phase
            AND created_at >= bucket.start AND created_at < bucket.start + $2
    ) AS range
) AS counted,
LATERAL (
    SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY took) AS median, percentile_disc(0.95) WITHIN GROUP (ORDER BY took) AS slow
    FROM (
        SELECT took FROM unnest('{t,f}'::boolean[]) AS wanted (live),
        LATERAL (
            SELECT created_at, finished_at - created_at AS took FROM listings
            WHERE kind = 'Workflow' /* namespace */ AND live = wanted.live AND phase = 'Succeeded'
                AND created_at >= bucket.start AND created_at < bucket.start + $2
            ORDER BY created_at DESC LIMIT 60
        ) AS range
        ORDER BY created_at DESC LIMIT 60
    ) AS sample
) AS timed
ORDER BY bucket.start
