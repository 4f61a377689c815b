# Runs every night, never two at once, and makes up for any night that it misses.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: nightly
  annotations:
    wakeline.io/catch-up: "true"
spec:
  schedules: ["30 4 * * *"]
  timezone: Europe/Lisbon
  concurrencyPolicy: Forbid
  workflowSpec:
    entrypoint: report
    activeDeadlineSeconds: 3600
    templates:
      - name: report
        container:
          image: busybox:1.37
          command: [echo, "the report for {{workflow.scheduledTime}}"]
