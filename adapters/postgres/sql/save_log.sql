-- Gives false if another writer came first. $4 is the hash of what is to be replaced.
WITH written AS (
    INSERT INTO saved_logs
    SELECT uid, $2, $3, coalesce($5::bytea, ''), (SELECT format_level FROM installation)
    FROM streams WHERE uid = $1 FOR KEY SHARE
    ON CONFLICT (stream, pod, container) DO UPDATE SET compressed = excluded.compressed, format_level = excluded.format_level
    WHERE sha256(saved_logs.compressed) = $4
    RETURNING 1
)
SELECT EXISTS (SELECT FROM written) OR NOT EXISTS (SELECT FROM streams WHERE uid = $1)
