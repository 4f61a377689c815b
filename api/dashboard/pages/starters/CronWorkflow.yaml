apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: nightly
spec:
  schedules: ["0 2 * * *"]
  timezone: UTC
  concurrencyPolicy: Forbid
  workflowSpec:
    entrypoint: main
    arguments:
      parameters:
        - name: message
          value: hello
    templates:
      - name: main
        container:
          image: busybox:1
          command: [echo, "{{workflow.parameters.message}}"]
