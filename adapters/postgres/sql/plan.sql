-- For this transaction alone. Planning append.sql costs more than running it, and every row is reached by
-- its key, so one plan serves for good, provided that it was not made for tables that were still small.
SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true)
