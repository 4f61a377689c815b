# For `promtool test rules`. Each check gives all the alerts that fire, so that it also shows which do not.
rule_files: [../../../deploy/helm/wakeline/files/alerts.yaml]
evaluation_interval: 1m
tests:
- name: healthy use, with a restart, bursts and crons that skip by design
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x10 stale _ _ 1x600}
  - {series: 'wakeline_database_up', values: 1x20 0 1x600}
  - {series: 'wakeline_figures_ok{figures="crons"}', values: 0 0 1x600}
  - {series: 'wakeline_database_unwritable{reason="read_only"}', values: 0x20 1 0x600}
  - {series: 'wakeline_database_faults_total{fault="locked_row"}', values: 0x20 3x600}
  - {series: 'wakeline_database_faults_total{fault="silent_connection"}', values: 0x20 1x600}
  - {series: 'wakeline_audit_held_seconds', values: 0x10 60 120 180 0x600}
  - {series: 'wakeline_sweep_age_seconds', values: 59x600}
  - {series: 'wakeline_append_seconds_count{result="ok"}', values: 0+100x600}
  - {series: 'wakeline_append_seconds_count{result="conflict"}', values: 0+100x600}
  - {series: 'wakeline_append_seconds_count{result="error"}', values: 0+1x600}
  - {series: 'wakeline_reaction_lag_seconds_bucket{le="0.243"}', values: 0+95x600}
  - {series: 'wakeline_reaction_lag_seconds_bucket{le="59.049"}', values: 0+100x600}
  - {series: 'wakeline_reaction_lag_seconds_bucket{le="+Inf"}', values: 0+100x600}
  - {series: 'wakeline_overdue_oldest_seconds{kind="Workflow"}', values: 0x10 60 120 180 0x600}
  - {series: 'wakeline_ttl_overdue_oldest_seconds', values: 0x10 60 120 180 0x600}
  - {series: 'wakeline_queued_oldest_seconds{lane="pods"}', values: 0+60x10 0x600}
  - {series: 'wakeline_leaked_budgets', values: 0x10 1 1 0x600}
  - {series: 'wakeline_troubled_workflows{kind="DeletePDB"}', values: 0x10 1 1 0x600}
  - {series: 'wakeline_trouble_oldest_seconds{kind="PodWaiting"}', values: 0+60x60 0x600}
  - {series: 'wakeline_trouble_oldest_seconds{kind="CreatePod"}', values: 0+60x60 0x600}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="long-runs"}', values: 60+60x600}
  - {series: 'wakeline_cron_skipped_ticks{cron="long-runs",reason="blocked"}', values: 0+1x239 0+1x239}
  - {series: 'wakeline_cron_active_since_timestamp_seconds{cron="long-runs"}', values: 0x239 14400x239}
  - {series: 'wakeline_cron_last_success_duration_seconds{cron="long-runs"}', values: 14400x600}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="weekends"}', values: 60+60x600}
  - {series: 'wakeline_cron_skipped_ticks{cron="weekends",reason="when"}', values: 0+1x600}
  - {series: 'wakeline_cron_skipped_ticks{cron="weekends",reason="missed"}', values: 0x13 2 0x600}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="yearly"}', values: 31536000x600}
  - {series: 'wakeline_cron_skipped_ticks{cron="suspended",reason="blocked"}', values: 9x600}
  - {series: 'wakeline_cron_skipped_ticks{cron="suspended",reason="failed"}', values: 9x600}
  - {series: 'wakeline_cron_active_since_timestamp_seconds{cron="suspended"}', values: 0x600}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[7h])', eval_time: 7h, exp_samples: []}
  - {expr: &firing 'count by (alertname, namespace, cron) (ALERTS{alertstate="firing"})', eval_time: 7h, exp_samples: []}

- name: a cron whose timer is lost, as two replicas report it
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="nightly",instance="a"}', values: 600x60}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="nightly",instance="b"}', values: 600x60}
  promql_expr_test:
  - {expr: *firing, eval_time: 19m, exp_samples: []}
  - expr: *firing
    eval_time: 22m
    exp_samples:
    - {labels: '{alertname="WakelineCronOverdue",cron="nightly"}', value: 1}

- name: no Wakeline is up to say that a cron has stopped
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info{namespace="a"}', values: 1x10 stale}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="nightly"}', values: 900x10 stale}
  promql_expr_test:
  - {expr: *firing, eval_time: 14m, exp_samples: []}
  - expr: *firing
    eval_time: 17m
    exp_samples:
    - {labels: '{alertname="WakelineDown"}', value: 1}

- name: Wakeline has never been scraped
  interval: 1m
  input_series:
  - {series: 'up{job="other"}', values: 1x60}
  promql_expr_test:
  - expr: *firing
    eval_time: 6m
    exp_samples:
    - {labels: '{alertname="WakelineDown"}', value: 1}

- name: one of two installations is down, and the other has lost one replica
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info{namespace="a"}', values: 1x10 stale}
  - {series: 'wakeline_build_info{namespace="b",instance="1"}', values: 1x60}
  - {series: 'wakeline_build_info{namespace="b",instance="2"}', values: 1x10 stale}
  promql_expr_test:
  - expr: *firing
    eval_time: 17m
    exp_samples:
    - {labels: '{alertname="WakelineDown",namespace="a"}', value: 1}

- name: ticks are skipped or queued for ever behind a stuck run
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="known"}', values: 60+60x600}
  - {series: 'wakeline_cron_skipped_ticks{cron="known",reason="blocked"}', values: 0+1x600}
  - {series: 'wakeline_cron_active_since_timestamp_seconds{cron="known"}', values: 0x600}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="new"}', values: 60+60x600}
  - {series: 'wakeline_cron_skipped_ticks{cron="new",reason="blocked"}', values: 0+1x600}
  - {series: 'wakeline_cron_active_since_timestamp_seconds{cron="new"}', values: 0x600}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="catching-up"}', values: 60+60x600}
  - {series: 'wakeline_cron_skipped_ticks{cron="catching-up",reason="queued"}', values: 0+1x600}
  - {series: 'wakeline_cron_active_since_timestamp_seconds{cron="catching-up"}', values: 0x600}
  - {series: 'wakeline_cron_last_success_duration_seconds{cron="known"}', values: 30x600}
  - {series: 'wakeline_cron_last_success_duration_seconds{cron="catching-up"}', values: 3600x600}
  promql_expr_test:
  - {expr: *firing, eval_time: 60m, exp_samples: []}
  - expr: *firing
    eval_time: 67m
    exp_samples:
    - {labels: '{alertname="WakelineCronBlocked",cron="known"}', value: 1}
  - expr: *firing
    eval_time: 190m
    exp_samples:
    - {labels: '{alertname="WakelineCronBlocked",cron="known"}', value: 1}
    - {labels: '{alertname="WakelineCronBlocked",cron="catching-up"}', value: 1}
  - expr: *firing
    eval_time: 370m
    exp_samples:
    - {labels: '{alertname="WakelineCronBlocked",cron="known"}', value: 1}
    - {labels: '{alertname="WakelineCronBlocked",cron="catching-up"}', value: 1}
    - {labels: '{alertname="WakelineCronBlocked",cron="new"}', value: 1}

- name: a tick fails, and another is missed, until each cron runs again
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="a"}', values: 86400x60}
  - {series: 'wakeline_cron_next_tick_timestamp_seconds{cron="b"}', values: 86400x60}
  - {series: 'wakeline_cron_skipped_ticks{cron="a",reason="failed"}', values: 1x30 0x30}
  - {series: 'wakeline_cron_skipped_ticks{cron="b",reason="missed"}', values: 1x30 0x30}
  promql_expr_test:
  - {expr: *firing, eval_time: 14m, exp_samples: []}
  - expr: *firing
    eval_time: 16m
    exp_samples:
    - {labels: '{alertname="WakelineCronNotStarting",cron="a"}', value: 1}
    - {labels: '{alertname="WakelineCronNotStarting",cron="b"}', value: 1}
  - {expr: *firing, eval_time: 32m, exp_samples: []}

- name: a cron's last run has failed, on two replicas, and another's was retried at once
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_cron_last_run_failed{cron="a",instance="1"}', values: 0x9 1x20 0x30}
  - {series: 'wakeline_cron_last_run_failed{cron="a",instance="2"}', values: 0x9 1x20 0x30}
  - {series: 'wakeline_cron_last_run_failed{cron="b",instance="1"}', values: 0x9 1 0x50}
  promql_expr_test:
  - {expr: *firing, eval_time: 11m, exp_samples: []}
  - expr: *firing
    eval_time: 13m
    exp_samples:
    - {labels: '{alertname="WakelineCronFailed",cron="a"}', value: 1}
  - {expr: *firing, eval_time: 32m, exp_samples: []}

- name: a stalled TTL
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_ttl_overdue_oldest_seconds', values: 0+60x30 0x30}
  promql_expr_test:
  - {expr: *firing, eval_time: 14m, exp_samples: []}
  - expr: *firing
    eval_time: 17m
    exp_samples:
    - {labels: '{alertname="WakelineTTLStalled"}', value: 1}
  - {expr: *firing, eval_time: 32m, exp_samples: []}

- name: a budget stays in the cluster, while one replica has just started
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_leaked_budgets{instance="a"}', values: 1x30 0x30}
  - {series: 'wakeline_leaked_budgets{instance="b"}', values: 0x60}
  - {series: 'wakeline_troubled_workflows{kind="DeletePDB"}', values: 0x60}
  promql_expr_test:
  - {expr: *firing, eval_time: 9m, exp_samples: []}
  - expr: *firing
    eval_time: 11m
    exp_samples:
    - {labels: '{alertname="WakelineBudgetLeaked"}', value: 1}
  - {expr: *firing, eval_time: 32m, exp_samples: []}

- name: a budget's deletion keeps failing
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_leaked_budgets', values: 0x60}
  - {series: 'wakeline_troubled_workflows{kind="DeletePDB"}', values: 1x60}
  - {series: 'wakeline_trouble_oldest_seconds{kind="DeletePDB"}', values: 0+60x60}
  promql_expr_test:
  - expr: *firing
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="WakelineBudgetLeaked"}', value: 1}

- name: the database is down, which is not blamed on the cluster
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_database_up', values: 0x60}
  - {series: 'wakeline_figures_ok{figures="ttl"}', values: 0x60}
  - {series: 'wakeline_sweep_age_seconds', values: 0+60x60}
  promql_expr_test:
  - {expr: *firing, eval_time: 1m, exp_samples: []}
  - expr: *firing
    eval_time: 3m
    exp_samples:
    - {labels: '{alertname="WakelineDatabaseDown"}', value: 1}
  - expr: *firing
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="WakelineDatabaseDown"}', value: 1}

- name: the database answers, and something else is wrong with it
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_database_up{namespace="a"}', values: 0x60}
  - {series: 'wakeline_database_unwritable{namespace="a",reason="read_only"}', values: 1x60}
  - {series: 'wakeline_database_faults_total{namespace="b",fault="disk_full"}', values: 0+5x60}
  - {series: 'wakeline_history_rewinds_total{namespace="c"}', values: 0x5 1x60}
  - {series: 'wakeline_database_faults_total{namespace="d",fault="locked_row"}', values: 0+50x60}
  - {series: 'wakeline_audit_held_seconds{namespace="d"}', values: 0+60x60}
  - {series: 'wakeline_database_clock_jump_seconds{namespace="e"}', values: -3600x60}
  promql_expr_test:
  - expr: *firing
    eval_time: 15m
    exp_samples:
    - {labels: '{alertname="WakelineDatabaseReadOnly",namespace="a"}', value: 1}
    - {labels: '{alertname="WakelineDatabaseDiskFull",namespace="b"}', value: 1}
    - {labels: '{alertname="WakelineHistoryRewound",namespace="c"}', value: 1}
    - {labels: '{alertname="WakelineRowLocked",namespace="d"}', value: 1}
    - {labels: '{alertname="WakelineAuditHeld",namespace="d"}', value: 1}
    - {labels: '{alertname="WakelineDatabaseClockJumped",namespace="e"}', value: 1}

- name: some figures cannot be read, and the cluster cannot be listed
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_database_up', values: 1x60}
  - {series: 'wakeline_figures_ok{figures="ttl"}', values: 0x60}
  - {series: 'wakeline_sweep_age_seconds', values: 0+60x60}
  promql_expr_test:
  - expr: *firing
    eval_time: 11m
    exp_samples:
    - {labels: '{alertname="WakelineFiguresMissing"}', value: 1}
  - expr: *firing
    eval_time: 17m
    exp_samples:
    - {labels: '{alertname="WakelineFiguresMissing"}', value: 1}
    - {labels: '{alertname="WakelineClusterUnreachable"}', value: 1}

- name: the database is full
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_append_seconds_count{result="ok"}', values: 5x60}
  - {series: 'wakeline_append_seconds_count{result="error"}', values: 0+100x60}
  - {series: 'wakeline_overdue_oldest_seconds{kind="Workflow"}', values: 0+60x60}
  promql_expr_test:
  - expr: *firing
    eval_time: 13m
    exp_samples:
    - {labels: '{alertname="WakelineAppendsFailing"}', value: 1}
    - {labels: '{alertname="WakelineWorkOverdue"}', value: 1}

- name: reactions lag
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_reaction_lag_seconds_bucket{le="19.683"}', values: 0+50x60}
  - {series: 'wakeline_reaction_lag_seconds_bucket{le="59.049"}', values: 0+100x60}
  - {series: 'wakeline_reaction_lag_seconds_bucket{le="+Inf"}', values: 0+100x60}
  promql_expr_test:
  - {expr: *firing, eval_time: 14m, exp_samples: []}
  - expr: *firing
    eval_time: 18m
    exp_samples:
    - {labels: '{alertname="WakelineSlow"}', value: 1}

- name: timers lag
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_timer_lag_seconds_bucket{le="19.683"}', values: 0+50x60}
  - {series: 'wakeline_timer_lag_seconds_bucket{le="59.049"}', values: 0+100x60}
  - {series: 'wakeline_timer_lag_seconds_bucket{le="+Inf"}', values: 0+100x60}
  promql_expr_test:
  - {expr: *firing, eval_time: 14m, exp_samples: []}
  - expr: *firing
    eval_time: 18m
    exp_samples:
    - {labels: '{alertname="WakelineSlow"}', value: 1}

- name: a workflow is halted, and later a cron
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_troubled_workflows{kind="Halted"}', values: 1x15 0x45}
  - {series: 'wakeline_crons{state="halted"}', values: 0x20 1x40}
  promql_expr_test:
  - expr: *firing
    eval_time: 11m
    exp_samples:
    - {labels: '{alertname="WakelineStreamHalted"}', value: 1}
  - {expr: *firing, eval_time: 18m, exp_samples: []}
  - expr: *firing
    eval_time: 33m
    exp_samples:
    - {labels: '{alertname="WakelineStreamHalted"}', value: 1}

- name: a lane is full, a deletion fails, a pod waits and there are too many crons
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_queued_oldest_seconds{lane="pods"}', values: 400x60}
  - {series: 'wakeline_trouble_oldest_seconds{kind="DeletePod"}', values: 0+60x60}
  - {series: 'wakeline_trouble_oldest_seconds{kind="PodWaiting"}', values: 7200+60x60}
  - {series: 'wakeline_crons_unreported', values: 5x60}
  promql_expr_test:
  - expr: *firing
    eval_time: 25m
    exp_samples:
    - {labels: '{alertname="WakelineQueueBacklog"}', value: 1}
    - {labels: '{alertname="WakelineEffectFailing"}', value: 1}
    - {labels: '{alertname="WakelineStepCannotStart"}', value: 1}
    - {labels: '{alertname="WakelineCronsUnreported"}', value: 1}

- name: requests wait for memory, and a short wait raises nothing
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_memory_waiting{pool="reads"}', values: 3x10 0 3x60}
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples: []
  - expr: *firing
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="WakelineShortOfMemory"}', value: 1}

- name: a cron's object is refused, and a workflow's alone raises nothing
  interval: 1m
  input_series:
  - {series: 'wakeline_build_info', values: 1x600}
  - {series: 'wakeline_refused_objects{object_namespace="data", kind="CronWorkflow"}', values: 1x10 stale}
  - {series: 'wakeline_refused_objects{object_namespace="data", kind="Workflow"}', values: 3x60}
  promql_expr_test:
  - expr: *firing
    eval_time: 8m
    exp_samples:
    - {labels: '{alertname="WakelineObjectRefused"}', value: 1}
  - expr: *firing
    eval_time: 20m
    exp_samples: []
