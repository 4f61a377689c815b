# For `promtool test rules`: two replicas, read with queries of the kind that Argo's users have.
rule_files: [../../../deploy/helm/wakeline/files/argo-names.yaml]
evaluation_interval: 1m
tests:
- interval: 1m
  input_series:
  - {series: 'wakeline_workflows{job="w", instance="a", pod="a", phase="Failed"}', values: 3x10}
  - {series: 'wakeline_workflows{job="w", instance="b", pod="b", phase="Failed"}', values: 3x10}
  - {series: 'wakeline_shards{job="w", instance="a", pod="a"}', values: 32x10}
  - {series: 'wakeline_shards{job="w", instance="b", pod="b"}', values: 32x10}
  - {series: 'wakeline_queued_jobs{job="w", instance="a", lane="looks"}', values: 5x10}
  - {series: 'wakeline_queued_jobs{job="w", instance="a", lane="costly"}', values: 1x10}
  - {series: 'wakeline_queued_jobs{job="w", instance="b", lane="looks"}', values: 2x10}
  - {series: 'wakeline_queued_jobs{job="w", instance="a", lane="clean-up"}', values: 4x10}
  - {series: 'wakeline_overdue_streams{job="w", instance="a", kind="CronWorkflow"}', values: 1x10}
  - {series: 'wakeline_overdue_streams{job="w", instance="b", kind="CronWorkflow"}', values: 1x10}
  - {series: 'wakeline_reaction_lag_seconds_bucket{job="w", instance="a", le="1"}', values: 0+10x10}
  - {series: 'wakeline_reaction_lag_seconds_bucket{job="w", instance="a", le="+Inf"}', values: 0+10x10}
  promql_expr_test:
  - expr: sum(argo_workflows_gauge{phase="Failed"}) + sum(argo_workflows_count{status="Failed"})
    eval_time: 5m
    exp_samples: [{labels: '{}', value: 6}]
  - expr: sum(argo_workflows_is_leader)
    eval_time: 5m
    exp_samples: [{labels: '{}', value: 1}]
  - expr: sum by (queue_name) (argo_workflows_queue_depth_count)
    eval_time: 5m
    exp_samples:
    - {labels: '{queue_name="workflow_queue"}', value: 8}
    - {labels: '{queue_name="pod_cleanup_queue"}', value: 4}
    - {labels: '{queue_name="cron_wf_queue"}', value: 1}
  - expr: histogram_quantile(0.5, sum by (le) (rate(argo_workflows_operation_duration_seconds_bucket[5m])))
    eval_time: 8m
    exp_samples: [{labels: '{}', value: 0.5}]
