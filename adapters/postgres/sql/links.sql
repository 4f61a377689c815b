-- The links that the database does not have. A purge accounts for one if it came at that link, or at a later one.
SELECT link.uid, coalesce(streams.kind, ''), coalesce(streams.namespace, ''), coalesce(streams.name, ''), link.version,
    events.hash IS NOT NULL,
    EXISTS (
        SELECT FROM events AS purge
        WHERE purged_uid(purge.type, purge.payload) = link.uid::text
            AND (purge.payload ->> 'hash' = link.hash OR (purge.payload ->> 'version')::integer > link.version)
    )
FROM unnest($1::uuid[], $2::integer[], $3::text[]) AS link (uid, version, hash)
LEFT JOIN streams ON streams.uid = link.uid
LEFT JOIN events ON events.stream = link.uid AND events.version = link.version
WHERE encode(events.hash, 'hex') IS DISTINCT FROM link.hash
