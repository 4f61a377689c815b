-- name: Renew :one
-- Extends a replica's lease, unless the database is above the highest format level that it reads.
-- Gives the database's level, and the replicas that have a lease now. One that was renewed in the future, by a clock
-- that has gone back since, is void: its replica may be dead.
WITH renewed AS (
    INSERT INTO replicas (name, expires_at, format_level, held_since)
    SELECT @replica::text, clock_timestamp() + @length::interval, @reads::smallint, now()
        FROM installation WHERE format_level <= @reads
    ON CONFLICT (name) DO UPDATE
    SET expires_at = excluded.expires_at, format_level = excluded.format_level, renewed_at = now(),
        held_since = CASE WHEN replicas.expires_at > now() THEN least(replicas.held_since, now())
            ELSE excluded.held_since END
    RETURNING name, format_level, held_since
), cleared AS (
    DELETE FROM replicas
    WHERE name IN (SELECT name
        FROM replicas
        WHERE name <> @replica AND (expires_at < now() - interval '1 hour' OR renewed_at > clock_timestamp() + interval '5 s')
        FOR UPDATE SKIP LOCKED)
), live AS (
    SELECT name, format_level FROM replicas WHERE expires_at > now() AND name <> @replica
    UNION ALL
    SELECT name, format_level FROM renewed
), raised AS (
    -- An outage of the database ends every lease. The first replica back waits a lease's length for the others.
    UPDATE installation SET format_level = (SELECT min(format_level) FROM live)
    WHERE format_level < (SELECT min(format_level) FROM live) AND (SELECT held_since FROM renewed) <= now() - @length
    RETURNING format_level
)
SELECT coalesce((SELECT format_level FROM raised), format_level)::smallint AS format_level,
    ARRAY(SELECT name FROM live ORDER BY name COLLATE "C")::text[] AS leaseholders
FROM installation;

-- name: Resign :exec
DELETE FROM replicas WHERE name = $1;

-- name: Leaseholders :many
SELECT name FROM replicas WHERE expires_at > now() ORDER BY name COLLATE "C";

-- name: Notify :exec
-- A hint need not wait for the disk, or for a standby.
SELECT set_config('synchronous_commit', 'off', true), pg_notify(@channel::text, payload)
    FROM unnest(@payloads::text[]) AS payload;
