apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: orders
spec:
  schedules: ["* * * * *"]
  concurrencyPolicy: Forbid
  workflowSpec:
    workflowTemplateRef: {name: orders-etl}
---
# Each run outlasts several ticks, which are skipped.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: compact-tables
spec:
  schedules: ["@every 15s"]
  concurrencyPolicy: Forbid
  workflowSpec:
    entrypoint: compact
    templates:
      - name: compact
        container:
          image: busybox:1.37
          command: [sh, -c, "for part in $(seq 20); do echo compacting partition $part of 20; sleep 5; done"]
          resources: {requests: {cpu: 1, memory: 8Gi}}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: check-freshness
spec:
  schedules: ["@every 10s"]
  workflowSpec:
    entrypoint: check
    templates:
      - name: check
        container:
          image: busybox:1.37
          command: [sh, -c, "lag=$(($(date +%s) / 10 % 7)); sleep 1; echo the replica is $lag minutes behind; test $lag -lt 6"]
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: month-end
spec:
  schedules: ["0 6 1 * *"]
  timezone: Europe/Lisbon
  suspend: true
  workflowSpec:
    workflowTemplateRef: {name: orders-etl}
