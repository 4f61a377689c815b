-- Extends the lease of replica $1 by $2, unless the database is above $3, the highest format level that it reads.
-- Gives the database's level, and the replicas that have a lease now.
WITH renewed AS (
    INSERT INTO replicas (name, expires_at, format_level, held_since)
    SELECT $1::text, clock_timestamp() + $2::interval, $3::smallint, now() FROM installation WHERE format_level <= $3
    ON CONFLICT (name) DO UPDATE
    SET expires_at = excluded.expires_at, format_level = excluded.format_level,
        held_since = CASE WHEN replicas.expires_at > now() THEN replicas.held_since ELSE excluded.held_since END
    RETURNING name, format_level, held_since
), cleared AS (
    DELETE FROM replicas
    WHERE name IN (SELECT name FROM replicas WHERE name <> $1 AND expires_at < now() - interval '1 hour' FOR UPDATE SKIP LOCKED)
), live AS (
    SELECT name, format_level FROM replicas WHERE expires_at > now() AND name <> $1
    UNION ALL
    SELECT name, format_level FROM renewed
), raised AS (
    -- An outage of the database ends every lease. The first replica back waits a lease's length for the others.
    UPDATE installation SET format_level = (SELECT min(format_level) FROM live)
    WHERE format_level < (SELECT min(format_level) FROM live) AND (SELECT held_since FROM renewed) <= now() - $2
    RETURNING format_level
)
SELECT coalesce((SELECT format_level FROM raised), format_level), ARRAY(SELECT name FROM live ORDER BY name COLLATE "C")
FROM installation
