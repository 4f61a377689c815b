SELECT kind, count(*), min(wake_at) FROM streams WHERE wake_at < $1 GROUP BY kind
