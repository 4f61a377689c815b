-- Changes no row unless the stored one is still of revision $8, or for 0 there is none.
WITH added AS (
    INSERT INTO mirrors (kind, namespace, name, stream, object_uid, definition_uid, agreed, revision)
    SELECT $1::text, $2::text, $3::text, $4::uuid, $5::text, $6::text, $7::json, 1 WHERE $8::integer = 0
    ON CONFLICT DO NOTHING
    RETURNING revision
), changed AS (
    UPDATE mirrors SET object_uid = $5, definition_uid = $6, agreed = $7, revision = revision + 1
    WHERE (kind, namespace, name, stream, revision) = ($1, $2, $3, $4, $8)
    RETURNING revision
)
SELECT revision FROM added UNION ALL SELECT revision FROM changed
