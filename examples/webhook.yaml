# Runs a template for each push to main that is posted to /api/v1/events/default/push.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: build
spec:
  entrypoint: build
  arguments:
    parameters:
      - {name: title, value: by hand}
  templates:
    - name: build
      container:
        image: busybox:1.37
        # The sender chose this text, so it goes in a variable and not in the command.
        env:
          - {name: TITLE, value: "{{workflow.parameters.title}}"}
        command: [sh, -c, 'echo "building: $TITLE"']
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowEventBinding
metadata:
  name: push
spec:
  event:
    selector: discriminator == "push" && payload.branch == "main"
  submit:
    workflowTemplateRef:
      name: build
    metadata:
      name: '"build-" + payload.commit'
    arguments:
      parameters:
        - name: title
          valueFrom:
            event: payload.title
