-- Takes rows in key order, so that two commits cannot deadlock.
SELECT FROM streams WHERE uid = ANY ($1::uuid[]) ORDER BY uid FOR NO KEY UPDATE
