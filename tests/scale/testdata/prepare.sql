-- Turns the runs in the namespace xnamespacex into patterns for format(), and plans the copies.
CREATE SCHEMA scale;

-- The arguments are a name, a namespace, three labels' values, and the minute of creation and the next.
CREATE FUNCTION scale.pattern(document text, name text, created_at timestamptz) RETURNS text LANGUAGE sql AS $$
    SELECT replace(replace(replace(replace(replace(replace(replace(replace(document, '%', '%%'),
        name, '%1$s'), 'xnamespacex', '%2$s'), 'xappx', '%3$s'), 'xenvx', '%4$s'), 'xcommitx', '%5$s'),
        to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI'), '%6$s'),
        to_char(created_at AT TIME ZONE 'UTC' + '1 minute', 'YYYY-MM-DD"T"HH24:MI'), '%7$s')
$$;

CREATE TABLE scale.listings AS
SELECT name AS shape, stream, version, live, phase, created_at, finished_at, date_trunc('minute', created_at) AS minute,
    scale.pattern(labels::text, name, created_at) AS labels, scale.pattern(status::text, name, created_at) AS status,
    scale.pattern(manifest::text, name, created_at) AS manifest
FROM listings
WHERE namespace = 'xnamespacex' AND kind = 'Workflow';

CREATE TABLE scale.events AS
SELECT shape, e.version, time - minute AS delay, payload_schema, type, actor,
    scale.pattern(payload::text, shape, created_at) AS payload, dense_rank() OVER (PARTITION BY shape ORDER BY position) AS turn
FROM scale.listings JOIN events e USING (stream)
ORDER BY shape, e.version;
CREATE INDEX ON scale.events (shape, version);

CREATE TABLE scale.usage AS
SELECT shape, fate, sum(steps) AS steps, sum(estimated) AS estimated, sum(millis) AS millis, sum(cpu) AS cpu, sum(memory) AS memory,
    sum(gpu) AS gpu, min(scale.pattern(usage.labels::text, shape, created_at)) AS labels
FROM scale.listings JOIN usage USING (stream)
GROUP BY shape, fate;

-- A year of runs. Namespaces and applications are skewed: the first has 29% and 17% of the runs, and the last 0.8% and
-- 0.2%. One application was retired after the first twentieth. Three runs share a commit. Half have been removed.
SELECT setseed(0.5);
CREATE UNLOGGED TABLE scale.plan AS
SELECT number, gen_random_uuid() AS uid, app || '-' || lpad(to_hex(number * 7919 % 16777216), 6, '0') AS name, namespace, app, env,
    left(md5((number / 3)::text), 12) AS commit, minute,
    to_char(minute AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI') AS this_minute,
    to_char(minute AT TIME ZONE 'UTC' + '1 minute', 'YYYY-MM-DD"T"HH24:MI') AS next_minute,
    CASE WHEN luck < 0.005 THEN 'xerror' WHEN luck < 0.085 THEN 'xfailed' WHEN luck < 0.135 THEN 'xdiamond'
        WHEN luck < 0.235 THEN 'xpair' ELSE 'xsingle' END || removal AS shape
FROM (
    SELECT number, random() AS luck, 'team-' || floor(40 * random() ^ 3) AS namespace,
        CASE WHEN number < total / 20 AND random() < 0.5 THEN 'legacy' ELSE 'app' || floor(200 * random() ^ 3) END AS app,
        CASE WHEN random() < 0.7 THEN 'prod' ELSE 'staging' END AS env, CASE WHEN random() < 0.5 THEN '-livex' ELSE '-gonex' END AS removal,
        -- None starts in an hour's last minute, so that its usage is all in one hour.
        least(date_trunc('minute', due), date_trunc('hour', due, 'UTC') + interval '58 minutes') AS minute
    FROM (SELECT current_setting('scale.workflows')::bigint AS total) AS wanted, generate_series(1, total) AS number,
        LATERAL (SELECT now() - interval '1 hour' - interval '365 days' * (1 - number::float / total)) AS spread (due)
) AS drawn;
CREATE INDEX ON scale.plan (number);
ANALYZE scale.plan, scale.events, scale.listings, scale.usage;

-- Building the indexes afterwards is several times quicker than keeping them.
CREATE TABLE scale.indexes AS
SELECT coalesce('ALTER TABLE ' || indrelid::regclass || ' DROP CONSTRAINT ' || conname, 'DROP INDEX ' || indexrelid::regclass) AS unmake,
    pg_get_indexdef(indexrelid) AS make,
    'ALTER TABLE ' || indrelid::regclass || ' ADD PRIMARY KEY USING INDEX ' || conname AS constrain
FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid
WHERE indrelid IN ('events'::regclass, 'listings'::regclass, 'listing_labels'::regclass, 'usage'::regclass);
