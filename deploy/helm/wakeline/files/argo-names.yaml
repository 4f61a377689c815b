# Prometheus rules that record Wakeline's figures under the names of Argo's controller metrics, for boards and alerts
# that were written for those. docs/metrics.md says what each stands for.
#
# A figure from the database is the same on every replica, so it is recorded once, without the labels of a replica.
groups:
- name: wakeline.argo-names
  rules:
  - record: argo_workflows_gauge
    expr: max without (instance, pod, kubernetes_pod_name) (wakeline_workflows)
  # The Grafana board among Argo's examples has this name and label, from before 3.6.
  - record: argo_workflows_count
    expr: max without (instance, pod, kubernetes_pod_name, phase) (label_replace(wakeline_workflows, "status", "$1", "phase", "(.*)"))
  - record: argo_workflows_is_leader
    expr: clamp_max(sum without (instance, pod, kubernetes_pod_name) (wakeline_shards), 1)
  - record: argo_workflows_version
    expr: wakeline_build_info

  - record: argo_workflows_queue_depth_gauge
    expr: sum without (lane) (wakeline_queued_jobs{lane=~"looks|costly"})
    labels: {queue_name: workflow_queue}
  - record: argo_workflows_queue_depth_gauge
    expr: sum without (lane) (wakeline_queued_jobs{lane="clean-up"})
    labels: {queue_name: pod_cleanup_queue}
  - record: argo_workflows_queue_depth_gauge
    expr: max without (instance, pod, kubernetes_pod_name, kind) (wakeline_overdue_streams{kind="CronWorkflow"})
    labels: {queue_name: cron_wf_queue}
  - record: argo_workflows_queue_depth_gauge
    expr: max without (instance, pod, kubernetes_pod_name) (wakeline_ttl_overdue_workflows)
    labels: {queue_name: workflow_ttl_queue}
  - record: argo_workflows_queue_depth_count
    expr: argo_workflows_queue_depth_gauge

  - record: argo_workflows_queue_adds_count
    expr: wakeline_reaction_lag_seconds_count + wakeline_timer_lag_seconds_count
    labels: {queue_name: workflow_queue}
  - record: argo_workflows_queue_latency_bucket
    expr: wakeline_timer_lag_seconds_bucket
    labels: {queue_name: workflow_queue}
  - record: argo_workflows_queue_latency_sum
    expr: wakeline_timer_lag_seconds_sum
    labels: {queue_name: workflow_queue}
  - record: argo_workflows_queue_latency_count
    expr: wakeline_timer_lag_seconds_count
    labels: {queue_name: workflow_queue}

  - record: argo_workflows_operation_duration_seconds_bucket
    expr: wakeline_reaction_lag_seconds_bucket
  - record: argo_workflows_operation_duration_seconds_sum
    expr: wakeline_reaction_lag_seconds_sum
  - record: argo_workflows_operation_duration_seconds_count
    expr: wakeline_reaction_lag_seconds_count
