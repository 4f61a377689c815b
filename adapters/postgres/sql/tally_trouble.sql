-- A removed workflow counts only while something is owed to it. OFFSET keeps each lookup on its primary key.
SELECT label.value, count(*), min((SELECT (status -> 'trouble' ->> 'since')::timestamptz FROM listings WHERE stream = label.stream))
FROM listing_labels AS label
WHERE label.key = $1 AND (label.live OR EXISTS (SELECT FROM streams WHERE uid = label.stream AND wake_at IS NOT NULL OFFSET 0))
GROUP BY label.value
