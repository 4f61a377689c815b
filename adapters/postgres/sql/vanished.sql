SELECT expected
FROM unnest($1::uuid[]) AS expected
WHERE NOT EXISTS (SELECT FROM streams WHERE uid = expected)
    AND NOT EXISTS (SELECT FROM events WHERE type = 'WorkflowPurged' AND payload ->> 'uid' = expected::text)
