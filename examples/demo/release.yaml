# A release that waits for a person, and holds a lock meanwhile.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: release
  annotations:
    workflows.argoproj.io/description: Builds, tests and, once approved, deploys a service.
spec:
  entrypoint: release
  arguments:
    parameters:
      - {name: service, description: The service to release.}
      - {name: revision, value: main}
  templates:
    - name: release
      steps:
        - - {name: build, template: step}
        - - {name: test, template: step, withItems: [unit, integration, browser]}
          - {name: scan, template: step}
        - - {name: roll-out, template: roll-out}
    - name: roll-out
      synchronization:
        mutexes: [{name: production}]
      steps:
        - - {name: approve, template: approve}
        - - {name: deploy, template: step}
    - name: approve
      suspend: {}
      inputs:
        parameters:
          - {name: strategy, default: canary, enum: [canary, all-at-once], description: How traffic moves to the new version.}
      outputs:
        parameters: [{name: strategy, valueFrom: {supplied: {}}}]
    - name: step
      container:
        image: busybox:1.37
        command: [sh, -c, 'echo "$0 at $1"; sleep 2; echo ok', "{{workflow.parameters.service}}", "{{workflow.parameters.revision}}"]
