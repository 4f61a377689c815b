-- Starts every transaction that appends, and holds for it alone. Planning append.sql costs more than running it, and
-- every row is reached by its key, so one plan serves for good, provided that it was not made for tables that were
-- still small. The feed's one row is scanned all the same, at a price that would otherwise set the compiler off.
-- A replica that freezes before its COMMIT must not keep the rows from the one that takes over.
-- $1 is the highest format level that the replica reads.
SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true),
    set_config('jit', 'off', true), set_config('idle_in_transaction_session_timeout', '3s', true), begin_append($1)
