-- Makes the planned workflows from number $1 to $2, with chains and projections that `wakeline verify` accepts.
WITH planned AS (
    SELECT * FROM scale.plan WHERE number BETWEEN $1 AND $2
), opened AS (
    INSERT INTO streams (uid, kind, namespace, name, version, live)
    SELECT uid, 'Workflow', namespace, name, version, live FROM planned JOIN scale.listings USING (shape)
), listed AS (
    INSERT INTO listings
    SELECT uid, 'Workflow', namespace, name, version, live, format(labels, name, namespace, app, env, commit)::jsonb, phase,
        p.minute + (created_at - l.minute), p.minute + (finished_at - l.minute),
        format(status, name, namespace, app, env, commit, this_minute, next_minute)::json,
        format(manifest, name, namespace, app, env, commit, this_minute, next_minute)::json
    FROM planned p JOIN scale.listings l USING (shape)
    RETURNING listings AS listing
), labelled AS (
    INSERT INTO listing_labels SELECT label.* FROM listed, labels_of(listing) AS label
)
INSERT INTO events (stream, version, time, payload_schema, type, actor, payload, kind, namespace, position, hash)
SELECT uid, version, time, payload_schema, type, actor, payload::json, 'Workflow', namespace, number * 100 + turn, hash
FROM (SELECT *, stream_seed(uid, 'Workflow', namespace, name) AS seed FROM planned OFFSET 0) AS p, LATERAL (
    SELECT *, chain(seed, event_content(version, time, payload_schema, type, actor, payload)) OVER (ORDER BY version ROWS UNBOUNDED PRECEDING) AS hash
    FROM (
        SELECT version, p.minute + delay AS time, payload_schema, type, turn,
            CASE WHEN actor = 'controller' THEN actor WHEN number % 5000 = 0 THEN 'on-call' ELSE 'ci' END AS actor,
            format(payload, name, namespace, app, env, commit, this_minute, next_minute) AS payload
        FROM scale.events
        WHERE shape = p.shape
        ORDER BY version
        OFFSET 0
    ) AS filled
) AS chained
