SELECT expected
FROM unnest($1::uuid[]) AS expected
WHERE NOT EXISTS (SELECT FROM streams WHERE uid = expected)
    AND NOT EXISTS (SELECT FROM events WHERE purged_uid(type, payload) = expected::text)
