-- name: EndSession :exec
-- Each sign-out also drops rows that are no longer needed, so the table needs no sweep.
WITH expired AS (
    DELETE FROM ended_sessions
    WHERE id IN (SELECT id FROM ended_sessions WHERE keep_until < now() LIMIT 100 FOR UPDATE SKIP LOCKED)
)
INSERT INTO ended_sessions (id, keep_until) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: SessionEnded :one
SELECT EXISTS (SELECT FROM ended_sessions WHERE id = $1);
