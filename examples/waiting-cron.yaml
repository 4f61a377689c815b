# Each minute's report waits until that minute's sales have been extracted.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: sales
spec:
  schedules: ["* * * * *"]
  workflowSpec:
    entrypoint: extract
    templates:
      - name: extract
        container:
          image: busybox:1.37
          command: [sh, -c, "echo extracting; sleep 10"]
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: sales-report
  annotations:
    wakeline.io/wait-for: sales
    wakeline.io/wait-timeout: 10m
spec:
  schedules: ["* * * * *"]
  workflowSpec:
    entrypoint: report
    templates:
      - name: report
        container:
          image: busybox:1.37
          command: [sh, -c, "echo 1204 > /tmp/rows"]
        outputs:
          parameters:
            - {name: rows, valueFrom: {path: /tmp/rows}}
