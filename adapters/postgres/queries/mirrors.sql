-- name: GetMirror :one
SELECT * FROM mirrors WHERE kind = $1 AND namespace = $2 AND name = $3;

-- name: ListMirrors :many
SELECT * FROM mirrors WHERE kind = $1;

-- name: SaveMirror :one
-- Changes no row unless the stored one is still of that revision, or for 0 there is none.
WITH added AS (
    INSERT INTO mirrors (kind, namespace, name, stream, object_uid, definition_uid, agreed, revision)
    SELECT @kind::text, @namespace::text, @name::text, @stream::uuid, @object_uid::text, @definition_uid::text,
        @agreed::json, 1 WHERE @revision::integer = 0
    ON CONFLICT DO NOTHING
    RETURNING revision
), changed AS (
    UPDATE mirrors SET object_uid = @object_uid, definition_uid = @definition_uid, agreed = @agreed,
        revision = revision + 1
    WHERE (kind, namespace, name, stream, revision) = (@kind, @namespace, @name, @stream, @revision)
    RETURNING revision
)
SELECT revision FROM added UNION ALL SELECT revision FROM changed;

-- name: DropMirror :exec
DELETE FROM mirrors WHERE kind = $1 AND namespace = $2 AND name = $3 AND stream = $4 AND revision = $5;
