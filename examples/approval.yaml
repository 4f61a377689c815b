# Waits for a person to say where to deploy.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: release
spec:
  entrypoint: release
  templates:
    - name: release
      steps:
        - - {name: approve, template: approve}
        - - name: deploy
            template: deploy
            arguments:
              parameters:
                - {name: target, value: "{{steps.approve.outputs.parameters.target}}"}
    - name: approve
      suspend: {}
      outputs:
        parameters:
          - name: target
            valueFrom:
              supplied: {}
    - name: deploy
      inputs:
        parameters:
          - name: target
      container:
        image: busybox:1.37
        command: [echo, "deploying to {{inputs.parameters.target}}"]
