SELECT count(*), min(expires_at) FROM listings WHERE expires_at < $1
