# Each run takes 30 s, and is late after 10. From the second on, it has an expected end.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: send-invoices
  annotations:
    wakeline.io/finish-within: 10s
spec:
  schedules: ["@every 30s"]
  workflowSpec:
    entrypoint: send
    templates:
      - name: send
        container:
          image: busybox:1.37
          command: [sh, -c, "for batch in $(seq 10); do echo sending batch $batch of 10; sleep 3; done"]
---
# Somebody has suspended it and forgotten, so its ticks are late without a run.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: export-ledger
  annotations:
    wakeline.io/finish-within: 10s
spec:
  schedules: ["@every 20s"]
  suspend: true
  workflowSpec:
    workflowTemplateRef: {name: orders-etl}
---
# Its runs fail.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: fetch-rates
  annotations:
    wakeline.io/finish-by: "06:00"
spec:
  schedules: ["@every 30s"]
  timezone: Europe/Lisbon
  workflowSpec:
    entrypoint: fetch
    templates:
      - name: fetch
        container:
          image: busybox:1.37
          command: [sh, -c, "echo the bank answered 503; exit 1"]
