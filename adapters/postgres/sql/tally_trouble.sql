-- A removed workflow counts only while something is owed to it. The subqueries keep each lookup on its primary key.
SELECT label.value, count(*), min((SELECT (status -> 'trouble' ->> 'since')::timestamptz FROM listings WHERE stream = label.stream))
FROM listing_labels AS label
WHERE label.key = $1 AND (label.live OR (SELECT wake_at FROM streams WHERE uid = label.stream) IS NOT NULL)
GROUP BY label.value
