-- Extends one lease, clears away those that ended long ago, and gives the replicas that have one now.
WITH renewed AS (
    INSERT INTO replicas (name, expires_at) VALUES ($1, clock_timestamp() + $2::interval)
    ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at
), cleared AS (
    DELETE FROM replicas
    WHERE name IN (SELECT name FROM replicas WHERE name <> $1 AND expires_at < now() - interval '1 hour' FOR UPDATE SKIP LOCKED)
)
SELECT name COLLATE "C" FROM replicas WHERE expires_at > now()
UNION
SELECT $1
ORDER BY 1
