UPDATE streams SET wake_at = least(wake_at, $2), nudges = nudges + 1 WHERE uid = ANY ($1::uuid[])
