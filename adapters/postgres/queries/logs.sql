-- name: SaveLog :one
-- Gives false if another writer came first. It does not wait for a stream's row that is locked against it: one
-- workflow's logs could hold every connection.
WITH written AS (
    INSERT INTO saved_logs (stream, pod, container, compressed, format_level)
    SELECT uid, @pod::text, @container::text, coalesce(@compressed::bytea, ''), (SELECT format_level FROM installation)
    FROM streams WHERE uid = @uid::uuid FOR KEY SHARE NOWAIT
    ON CONFLICT (stream, pod, container) DO UPDATE SET compressed = excluded.compressed,
        format_level = excluded.format_level
    WHERE sha256(saved_logs.compressed) = @replaced_hash::bytea
    RETURNING 1
)
SELECT (EXISTS (SELECT FROM written) OR NOT EXISTS (SELECT FROM streams WHERE uid = @uid::uuid))::boolean AS done;

-- name: SavedLog :one
SELECT compressed FROM saved_logs WHERE stream = $1 AND pod = $2 AND container = $3;
