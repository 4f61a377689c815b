SELECT version, time, actor, type, payload_schema, payload::text
FROM events
WHERE stream = $1 AND version > $2
ORDER BY version
LIMIT nullif($3::integer, 0)
