-- name: Notices :many
SELECT notices.time, source, notices.version, coalesce(streams.name, '')::text AS name
FROM notices LEFT JOIN streams ON uid = source
WHERE follower = @follower
ORDER BY notices.time, source, notices.version
LIMIT @at_most::integer;

-- name: HearNotices :execrows
DELETE FROM notices
USING ROWS FROM (unnest(@times::timestamptz[]), unnest(@sources::uuid[]), unnest(@versions::integer[]))
    AS heard (time, source, version)
WHERE follower = @follower AND (notices.time, notices.source, notices.version) = (heard.time, heard.source, heard.version);

-- name: Followers :many
SELECT stream, kind, listings.namespace, name, version, live, labels, phase, created_at, finished_at, status,
    NULL::json AS manifest
FROM followers JOIN listings ON stream = follower
WHERE followers.namespace = @namespace AND topic = @topic
ORDER BY name
LIMIT @at_most::integer;
