-- name: Installation :one
SELECT id, secret, format_level FROM installation;

-- name: Clock :one
SELECT clock_timestamp()::timestamptz;

-- name: PlanSearch :exec
-- For this transaction alone. The best index depends on the values, and it is read in order up to a limit,
-- which a scan of the table or of a bitmap cannot be.
SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('enable_seqscan', 'off', true),
    set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true),
    set_config('max_parallel_workers_per_gather', '0', true);
