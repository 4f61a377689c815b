# Publishes each report of waiting-cron.yaml that succeeds, with its output.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: publish
spec:
  entrypoint: publish
  arguments:
    parameters:
      - {name: rows, value: "0"}
  templates:
    - name: publish
      container:
        image: busybox:1.37
        env:
          - {name: ROWS, value: "{{workflow.parameters.rows}}"}
        command: [sh, -c, 'echo "publishing $ROWS rows"']
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowEventBinding
metadata:
  name: publish-report
  annotations:
    wakeline.io/event: run-ended
spec:
  event:
    selector: payload.phase == "Succeeded" && payload.labels["workflows.argoproj.io/cron-workflow"] == "sales-report"
  submit:
    workflowTemplateRef:
      name: publish
    arguments:
      parameters:
        - name: rows
          valueFrom:
            event: payload.outputs.parameters.rows
