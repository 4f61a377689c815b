# Prometheus rules for Wakeline. docs/operations.md says what to do for each alert.
#
# The labels job and namespace tell one installation from another. Figures from the database or the
# cluster are the same on every replica, so the rules take their max.
groups:
- name: wakeline.service
  rules:
  # The second half is for one of several installations, while the others are up.
  - alert: WakelineDown
    expr: |
      absent(wakeline_build_info)
      or (
        max by (job, namespace) (max_over_time(wakeline_build_info[1d]))
        unless max by (job, namespace) (wakeline_build_info)
      ) and on () wakeline_build_info
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No Wakeline can be scraped. If none is up, no cron runs and no workflow moves.
  - alert: WakelineDatabaseDown
    expr: wakeline_database_up == 0 unless ignoring (reason) wakeline_database_unwritable{reason="read_only"} == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: '{{ $labels.instance }} cannot reach its database.'
  - alert: WakelineDatabaseReadOnly
    expr: wakeline_database_unwritable{reason="read_only"} == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The database's address leads {{ $labels.instance }} to a server that takes no writes.
  - alert: WakelineDatabaseDiskFull
    expr: sum by (job, namespace) (increase(wakeline_database_faults_total{fault="disk_full"}[5m])) > 0
    labels: {severity: critical}
    annotations:
      summary: The database refuses writes, because its disk is full.
  - alert: WakelineHistoryRewound
    expr: sum by (job, namespace) (increase(wakeline_history_rewinds_total[1h])) > 0
    labels: {severity: critical}
    annotations:
      summary: The database has lost commits, as in a failover to a standby that was behind.
  - alert: WakelineRowLocked
    expr: sum by (job, namespace) (increase(wakeline_database_faults_total{fault="locked_row"}[2m])) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A workflow, a cron or a lock cannot move, because a transaction holds its row.
  - alert: WakelineAuditHeld
    expr: max by (job, namespace) (wakeline_audit_held_seconds) > 300
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A transaction that stays open has kept new events out of the audit feed for over 5 minutes.
  - alert: WakelineDatabaseClockJumped
    expr: max by (job, namespace) (abs(wakeline_database_clock_jump_seconds)) > 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The database's clock has jumped. Wakeline follows it in an hour, unless it is set right.
  - alert: WakelineFiguresMissing
    expr: |
      max by (job, namespace, figures) (wakeline_figures_ok) == 0
      and on (job, namespace) wakeline_database_up == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: No replica can read the figures "{{ $labels.figures }}", so the alerts on them cannot fire.
  - alert: WakelineClusterUnreachable
    expr: wakeline_sweep_age_seconds > 600 and wakeline_database_up == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: '{{ $labels.instance }} has not been able to list its objects in the cluster for over 10 minutes.'
  - alert: WakelineAppendsFailing
    expr: |
      sum by (job, namespace) (rate(wakeline_append_seconds_count{result="error"}[5m]))
      / sum by (job, namespace) (rate(wakeline_append_seconds_count[5m])) > 0.1
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: Over a tenth of the writes to the database fail.
  - alert: WakelineWorkOverdue
    expr: max by (job, namespace, kind) (wakeline_overdue_oldest_seconds) > 300
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: A {{ $labels.kind }} has been due for over 5 minutes, and no replica has moved it.
  # A refused workflow is Failed, which whoever made it sees. The other kinds only fail to take effect.
  - alert: WakelineObjectRefused
    expr: max by (job, namespace, object_namespace, kind) (wakeline_refused_objects{kind!="Workflow"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A {{ $labels.kind }} in "{{ $labels.object_namespace }}" is invalid, so it, or its last edit, is not in force.
  - alert: WakelineSlow
    expr: |
      histogram_quantile(0.9, sum by (job, namespace, le) (rate(wakeline_reaction_lag_seconds_bucket[5m]))) > 20
      or histogram_quantile(0.9, sum by (job, namespace, le) (rate(wakeline_timer_lag_seconds_bucket[5m]))) > 20
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a tenth of the reactions or timers are more than 20 s late.
  - alert: WakelineQueueBacklog
    expr: max by (job, namespace, lane) (wakeline_queued_oldest_seconds) > 300
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Jobs wait over 5 minutes for a worker in the lane {{ $labels.lane }}.
  - alert: WakelineShortOfMemory
    expr: wakeline_memory_waiting > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: 'Large workflows or requests wait for the pool {{ $labels.pool }} of {{ $labels.instance }}.'
  - alert: WakelineStreamHalted
    expr: |
      max by (job, namespace) (wakeline_troubled_workflows{kind="Halted"}) > 0
      or max by (job, namespace) (wakeline_crons{state="halted"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Wakeline has stopped moving a workflow or a cron, after an internal error or an unreadable event.

- name: wakeline.crons
  rules:
  - alert: WakelineCronOverdue
    expr: time() - max by (job, namespace, cron_namespace, cron) (wakeline_cron_next_tick_timestamp_seconds) > 300
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: A tick of {{ $labels.cron_namespace }}/{{ $labels.cron }} has passed, and nothing has dealt with it.
  # Skipping is what Forbid is for, so the run must also be far older than the last good one got:
  # three times, and at least an hour. Without a good one, six hours.
  - alert: WakelineCronBlocked
    expr: |
      max by (job, namespace, cron_namespace, cron) (wakeline_cron_skipped_ticks{reason=~"blocked|queued"}) > 0
      and on (job, namespace, cron_namespace, cron) wakeline_cron_next_tick_timestamp_seconds
      and on (job, namespace, cron_namespace, cron) (
        time() - wakeline_cron_active_since_timestamp_seconds
        > (clamp_min(3 * wakeline_cron_last_success_duration_seconds, 3600) or 0 * wakeline_cron_active_since_timestamp_seconds + 6 * 3600)
      )
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: '{{ $labels.cron_namespace }}/{{ $labels.cron }} starts nothing, behind a run that does not end.'
  - alert: WakelineCronNotStarting
    expr: |
      max by (job, namespace, cron_namespace, cron, reason) (wakeline_cron_skipped_ticks{reason=~"failed|missed"}) > 0
      and on (job, namespace, cron_namespace, cron) wakeline_cron_next_tick_timestamp_seconds
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.cron_namespace }}/{{ $labels.cron }} has had a {{ $labels.reason }} tick, and has not run since.'
  - alert: WakelineCronFailed
    expr: max by (job, namespace, cron_namespace, cron) (wakeline_cron_last_run_failed) == 1
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: The last run of {{ $labels.cron_namespace }}/{{ $labels.cron }} has failed.
  - alert: WakelineCronsUnreported
    expr: max by (job, namespace) (wakeline_crons_unreported) > 0
    for: 15m
    labels: {severity: info}
    annotations:
      summary: There are more crons than get series of their own.

- name: wakeline.clean-up
  rules:
  - alert: WakelineTTLStalled
    expr: max by (job, namespace) (wakeline_ttl_overdue_oldest_seconds) > 600
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A workflow is still live over 10 minutes after its ttlStrategy should have removed it.
  # The first half is what the cluster has, and the second what a history says is owed.
  - alert: WakelineBudgetLeaked
    expr: |
      max by (job, namespace) (wakeline_leaked_budgets) > 0
      or max by (job, namespace) (wakeline_troubled_workflows{kind="DeletePDB"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A PodDisruptionBudget has outlived its use, and may block the draining of nodes.
  - alert: WakelineEffectFailing
    expr: max by (job, namespace, kind) (wakeline_trouble_oldest_seconds{kind!~"Halted|PodWaiting|CreatePod|DeletePDB"}) > 900
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.kind }} has kept failing for a workflow for over 15 minutes.'
  # A busy cluster or a full quota makes pods wait in healthy use.
  - alert: WakelineStepCannotStart
    expr: max by (job, namespace, kind) (wakeline_trouble_oldest_seconds{kind=~"PodWaiting|CreatePod"}) > 2 * 3600
    for: 5m
    labels: {severity: info}
    annotations:
      summary: A step has waited over 2 hours for its pod to be created or to start.
