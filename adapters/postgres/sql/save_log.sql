INSERT INTO saved_logs
SELECT uid, $2, $3, coalesce($4::bytea, '') FROM streams WHERE uid = $1 FOR KEY SHARE
ON CONFLICT DO NOTHING
