-- Gives the planned workflows from number $1 to $2 their usage.
INSERT INTO usage
SELECT uid, date_trunc('hour', minute, 'UTC'), steps, estimated, millis, cpu, memory, gpu, fate, namespace,
    format(labels, name, namespace, app, env, commit)::jsonb
FROM scale.plan JOIN scale.usage USING (shape)
WHERE number BETWEEN $1 AND $2
ORDER BY number
